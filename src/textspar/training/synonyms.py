"""Synonyms for the words of the training texts, from the source that the `synonyms` attack has in their language."""

from collections import Counter
from functools import partial

from textspar.attacks.candidates.multilingual import MaskedSynonyms
from textspar.core import progress
from textspar.core.text import Text
from textspar.engine import scheduler
from textspar.engine.helpers import Helpers
from textspar.training.defenses.base import Training

_WORDS = 1500  # the most frequent


def _table(run: Training) -> dict[str, list[str]]:
    """Each word is asked about once, in the first text that has it."""
    language, counts, places = run.language, Counter[str](), dict[str, tuple[Text, int]]()
    for text in (language.text(row.input) for row in run.rows):
        for position, word in enumerate(text.words):
            if word.lower() not in language.function_words and language.is_word(word):
                counts[word.lower()] += 1
                places.setdefault(word.lower(), (text, position))
    source = MaskedSynonyms(model=language.masked_lm, encoder=language.sentence_encoder)
    helpers = Helpers(None if run.network is None else str(run.network.device))

    def ask(word: str) -> scheduler.Steps[tuple[str, list[str]]]:
        text, position = places[word]
        found = yield from source.propose(helpers, text, position)
        return word, found if language.capital_nouns and position else [each.lower() for each in found]

    words, table = [word for word, _ in counts.most_common(_WORDS)], dict[str, list[str]]()
    with progress.bar("synonyms", len(words), show=run.progress) as advance:
        for word, found in scheduler.run(map(ask, words)):
            table |= {word: found} if found else {}
            advance()
    return table


def fitted_synonyms(run: Training, defense: str) -> dict[str, list[str]]:
    """By the word in lower case. Empty, with a warning, where the language lacks what that takes."""
    if missing := run.language.lacks("boundaries", "frequencies"):
        run.warn("missing-resource", f"{defense} swapped in no synonyms. {missing}")
        return {}
    return run.remember("synonyms", partial(_table, run))
