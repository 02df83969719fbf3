"""Whether a changed text still says what the original did. The check knows nothing of the model under attack."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import Match, SequenceMatcher
from functools import cache
from itertools import pairwise

import regex
from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from textspar.attacks.base import Local, TextConstraint
from textspar.core.text import Text
from textspar.engine.helpers import Helpers
from textspar.engine.scheduler import Steps, run_one
from textspar.lexicon import detection, languages, wordnet
from textspar.lexicon.languages import ENGLISH, Language

NLI_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
MIN_ENTAILMENT = 0.7
MIN_PASSAGE_CLOSENESS = 0.96  # where a language has no model of entailment: a cosine under a multilingual encoder
_CONTEXT = 10  # words on each side of a change, within its sentence
_MARGIN = 40  # words on each side of a text's edits, beyond which nothing bears on the check
_LONG = 400  # words; difflib's time grows with the square of their number, or faster
_BOUNDARY = regex.compile(r"[.!?:\n>。！？؟]")


def _opens_sentence(text: Text, position: int) -> bool:
    return position == 0 or bool(_BOUNDARY.search(text.source, text.spans[position - 1][1], text.spans[position][0]))


def is_name(text: Text, position: int) -> bool:
    """Capitalised, and either inside a sentence or no ordinary word. Lower-cased text hides its names."""
    word, language = text.words[position], languages.of(text)
    listed = bool(wordnet.lemmas(word)) if language.has_dictionary else language.is_word(word)
    usual = (word.isupper() and len(word) > 3) or language.capital_nouns or _opens_sentence(text, position)
    return word[:1].isupper() and not (listed and usual) and word.lower() not in language.function_words


def _breaks_rule(text: Text, positions: range, added: list[str]) -> bool:
    removed, language = [text.words[position] for position in positions], languages.of(text)
    return (
        sum(map(language.is_negation, removed)) != sum(map(language.is_negation, added))
        or Counter(word.lower() for word in removed if language.is_number(word))
        != Counter(word.lower() for word in added if language.is_number(word))
        or any(is_name(text, position) and text.words[position] not in added for position in positions)
        or (language.has_dictionary and any(wordnet.are_antonyms(old, new) for old in removed for new in added))
    )


def _passage(text: Text, start: int, end: int) -> tuple[int, int]:
    """Word positions from `start` to `end`, widened by their context."""
    first, last = start, end
    while first > max(0, start - _CONTEXT) and not (first < len(text) and _opens_sentence(text, first)):
        first -= 1
    while last < min(len(text), end + _CONTEXT) and not _opens_sentence(text, last):
        last += 1
    return first, last


def _source(text: Text, first: int, last: int) -> str:
    return text.source[text.spans[first][0] : text.spans[last - 1][1]] if first < last else ""


def changes(old: Text, new: Text) -> list[tuple[int, int, int, int]]:
    """Each run of changed words, as its start and end in the old text and in the new one."""
    before, after = ([word.lower() for word in text.words] for text in (old, new))
    same = Prefix.similarity(before, after)  # difflib can go far astray in a text that repeats itself
    tail = Postfix.similarity(before[same:], after[same:])
    before, after = before[same : len(before) - tail], after[same : len(after) - tail]
    if len(before) <= _LONG:
        blocks = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    else:
        blocks = [Match(*each) for each in Levenshtein.editops(before, after).as_matching_blocks()]
    gaps = ((a + size, b, c + size, d) for (a, c, size), (b, d, _) in pairwise([Match(0, 0, 0), *blocks]))
    return [(same + a, same + b, same + c, same + d) for a, b, c, d in gaps if a < b or c < d]


def _anchored(old: Text, new: Text, hunk: tuple[int, int, int, int]) -> tuple[int, int, int, int]:
    """An insertion with a word of its sentence. Alone at a sentence's edge, it would be compared with nothing."""
    start, end, new_start, new_end = hunk
    if start < end:
        return hunk
    if end < len(old) and _opens_sentence(new, new_start):
        return start, end + 1, new_start, new_end + 1
    return (start - 1, end, new_start - 1, new_end) if start else hunk


def passages(old: Text, new: Text, hunks: list[tuple[int, int, int, int]]) -> Iterator[tuple[str, str]]:
    """Each changed passage, before and after. Changes within one another's context share a passage."""
    hunks = [_anchored(old, new, hunk) for hunk in hunks]
    while hunks:
        start, end, new_start, new_end = hunks.pop(0)
        while hunks and hunks[0][0] < _passage(old, start, end)[1]:
            _, end, _, new_end = hunks.pop(0)
        first, last = _passage(old, start, end)
        yield (
            _source(old, first, last),
            _source(new, max(0, new_start - (start - first)), min(len(new), new_end + last - end)),
        )


def judge_of(language: Language) -> str:
    """The model that compares meanings."""
    return NLI_MODEL if language.has_dictionary else language.sentence_encoder


def _alike(helpers: Helpers, model: str, before: str, after: str, least: float) -> Steps[bool]:
    one, other = yield from helpers.ask("SentenceEncoder", model, [before, after])
    return bool(one @ other >= least)


def check(
    helpers: Helpers, original: str, changed: str, model: str | None = None, language: Language = ENGLISH
) -> Steps[bool]:
    old, new, model = language.text(original), language.text(changed), model or judge_of(language)
    hunks = changes(old, new)
    if any(_breaks_rule(old, range(a, b), new.words[c:d]) for a, b, c, d in hunks):
        return False
    for before, after in passages(old, new, hunks):
        if language.has_dictionary:
            (same,) = yield from helpers.ask("Entailment", model, [(before, after, MIN_ENTAILMENT)])
        else:
            same = yield from _alike(helpers, model, before, after, MIN_PASSAGE_CLOSENESS)
        if not same:
            return False
    return True


@dataclass(frozen=True)
class KeepsFacts(Local):
    """The rules of the validity check, for one word: no antonym, and no change to a negation, number or name."""

    def __call__(self, text: Text, position: int, word: str) -> bool:
        return not _breaks_rule(text, range(position, position + 1), [word])


def _edited_part(text: Text) -> tuple[int, int]:
    """The characters of the original that hold all the edits, with a margin."""
    reach = max((text.splice(position)[1] for position in text.edits), default=0)
    first, last = min(text.edits, default=0) - _MARGIN, bisect_left(text.spans, (reach, 0)) + _MARGIN
    return text.spans[first][0] if first > 0 else 0, text.spans[last][1] if last < len(text) - 2 else len(text.source)


@dataclass(frozen=True)
class Valid(TextConstraint):
    """The edited text still says what the original did, as `is_valid` judges it.

    Args:
        model: The model of entailment, as a Hugging Face name or a folder.
    """

    model: str = NLI_MODEL

    def holds(self, helpers: Helpers, text: Text) -> Steps[bool]:
        start, end = _edited_part(text)
        return check(helpers, text.source[start:end], text.render(start, end), self.model, languages.of(text))


@cache
def _own_helpers() -> Helpers:
    return Helpers()


def is_valid(original: str, changed: str, *, language: str | None = None) -> bool:
    """Whether a changed text still says what the original did.

    It does if no antonym came in, no negation, number or name changed, and a model of entailment sees the same meaning.
    Outside English, a multilingual sentence encoder judges the meaning, antonyms included.

    Args:
        original: The text before the edits.
        changed: The text after them.
        language: An ISO 639-1 code. Default: that of the original, where a detector can tell it, or else English.

    Examples:
        >>> textspar.is_valid("The film was good.", "The film was bad.")
        False
    """
    return run_one(check(_own_helpers(), original, changed, language=detection.find(language, [original]).language))
