"""Synonyms that read naturally: the word's usual sense, outside names and fixed phrases, and fitting their sentence."""

from dataclasses import dataclass
from random import Random

from textspar.attacks.base import Local, ModelConstraint
from textspar.attacks.candidates.masked import MASKED_LM
from textspar.core.text import Text, match_case
from textspar.engine.helpers import Helpers
from textspar.engine.scheduler import Steps
from textspar.lexicon import synonyms, tagging
from textspar.lexicon.links import in_address

_CONTEXT = 13  # words that the masked LM sees, the gap among them
_RARE = -9.0  # the log-probability given to a word that the masked LM has no single token for


def _in_title(text: Text, position: int) -> bool:
    """Capitalised, as the next word is: the start of a name, which its capital alone does not show."""
    return [word.istitle() for word in text.words[position : position + 2]] == [True, True]


@dataclass(frozen=True)
class Synonyms(Local):
    """Words that share the word's usual sense, in its form. A word in a fixed phrase, title or link gets none."""

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        old = text[position]
        # The tagger takes a word in capitals for a name.
        tag = tagging.tag(Text(old.lower()), 0) if old.isupper() else tagging.tag(text, position)
        found = synonyms.synonyms(old, tag)
        if not found or _in_title(text, position) or in_address(text, position) or synonyms.in_phrase(text, position):
            return []
        return [match_case(word, old) for word in found]


@dataclass(frozen=True)
class Apart:
    """No edit next to another, since each was judged beside the original's words."""

    def __call__(self, text: Text, position: int, word: str) -> bool:
        return position - 1 not in text.edits and position + 1 not in text.edits


@dataclass(frozen=True)
class FitsSentence(ModelConstraint):
    """A masked LM finds the new word not much less likely in the gap than the old. One short pass for each position."""

    max_drop: float = 4.0  # in log-probability
    model: str = MASKED_LM

    def keep(self, helpers: Helpers, text: Text, position: int, words: dict[str, float]) -> Steps[dict[str, float]]:
        before, after = text.with_edits({}).around(position, _CONTEXT)
        (chances,) = yield from helpers.ask("WordFit", self.model, [(before, after, (text.words[position], *words))])
        old, *new = (_RARE if chance is None else chance for chance in chances)
        return {word: words[word] for word, chance in zip(words, new, strict=True) if old - chance <= self.max_drop}
