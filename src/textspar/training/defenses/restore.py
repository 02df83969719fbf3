"""Fits the `restore` layer: a language's data, the owner's words, and as much caution as their honest texts need."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from random import Random

import regex

from textspar.core import privacy
from textspar.core.errors import require
from textspar.core.text import ROUGH_WORD, Input, fields_of
from textspar.layers import hidden
from textspar.layers.restore.layer import BANDS, CAUTION, NEVER, Restorer
from textspar.layers.restore.lexicon import key
from textspar.layers.restore.reader import TERM
from textspar.lexicon.languages import ENGLISH, Language
from textspar.training.corpus import Corpus
from textspar.training.defenses.base import LayerDefense

_CHECKED = {"de": 2.0, "es": 2.0, "zh": 1.0}  # with these `guesses`, they keep to `_HARM` without any data
_HARM = 0.005  # the share of honest words that may change
_FEWEST_HELD, _MOST_HELD = 2_000, 30_000  # words
_MOST_PAIRS, _MOST_CHUNKS = 50_000, 60_000
_MIXED_CASE = regex.compile(r"\p{Ll}\p{Lu}|\p{Lu}{2}\p{Ll}")
WORDFREQ_CREDIT = "The word list is adapted from wordfreq, by Robyn Speer, and is under CC BY-SA 4.0."


@dataclass
class Restore(LayerDefense):
    """Read disguised words as a person does, by look, sound, typing and context. Honest words are left alone."""

    name = "restore"
    caution: float = CAUTION  # the evidence that a change needs
    slips: float | None = None  # more of it, for what may be hasty typing; by default chosen on the training texts
    without: str = ""  # kinds of knowledge to leave out, joined by +

    def __post_init__(self) -> None:
        Restorer(without=self._left_out())  # refuses a wrong name before any training

    def _left_out(self) -> list[str]:
        return sorted(set(self.without.replace("+", " ").split()))

    def layer(self, corpus: Corpus) -> Restorer:
        vocabulary = filter(privacy.is_impersonal, corpus.vocabulary)
        blank = replace(
            _for_language(corpus),
            caution=self.caution,
            without=self._left_out(),
            keep=sorted({key(word.strip(".,!?:;\"'()")) for phrase in corpus.keep for word in phrase.split()} - {""}),
            known=" ".join(sorted({key(word) for word in vocabulary if len(word) > 1})),
            folds=corpus.strips_accents,
            guarded_class=_rare_class(corpus),
        )
        held = _held_out(corpus)
        if held:
            apart = set(held)
            trial = _knowing(blank, [row for row in corpus.originals if row not in apart], corpus.language)
            safe = _least_cautious(trial, [text for row in held for text in fields_of(row)], self.slips)
            blank = replace(blank, caution=safe.caution, slips=safe.slips, guesses=safe.guesses)
        elif self.slips is not None:
            blank.slips = self.slips
        return _knowing(blank, corpus.originals, corpus.language)


def _for_language(corpus: Corpus) -> Restorer:
    language = corpus.language
    if language is ENGLISH:
        return Restorer()
    if missing := language.lacks("boundaries", "frequencies"):
        require(bool(corpus.rows), f"Without DATA, restore has no words to read with. {missing}")
        corpus.warn("missing-resource", f"restore knows only the words of the training texts. {missing}")
    layer = Restorer(language=language.code, unspaced=language.unspaced, keyboard=language.keyboard)
    bands = defaultdict[int, list[str]](list)
    for word, cost in language.costs.items():
        bands[round(cost * BANDS)] += word.split()[:1]
    if bands:
        layer.bands, layer.credit = [" ".join(bands[at]) for at in range(max(bands) + 1)], WORDFREQ_CREDIT
    layer.guesses = _CHECKED.get(language.code, NEVER)
    if language.pinyin:
        layer.syllables, layer.variants = language.pinyin.syllables(), language.pinyin.simplified()
    for family in ("unaccented", "latin"):
        for letter, forms in language.habits.get(family, {}).items():
            for form in forms if family == "latin" or len(forms[0]) > 1 else ():
                layer.spellings.setdefault(form, []).append(letter)
    return layer


def _rare_class(corpus: Corpus) -> int | None:
    """That of --only-label; or of two classes the clearly rarer, which is a filter's spam or abuse."""
    if corpus.guarded is not None:
        return corpus.guarded
    counts = Counter(row.label for row in corpus.rows if not row.adversarial)
    rarer = 0 if counts[0] < counts[1] else 1
    return rarer if counts.keys() == {0, 1} and counts[rarer] < 0.4 * counts.total() else None


def _held_out(corpus: Corpus) -> list[Input]:
    """Up to a fifth of the rows of the commonest class that is not the guarded one. None, if too few."""
    originals = [row for row in corpus.rows if not row.adversarial]
    labels = Counter(row.label for row in originals if row.label != corpus.guarded)
    commonest = [label for label, _ in labels.most_common(1)]
    honest = list(dict.fromkeys(row.input for row in originals if row.label in commonest))
    held, words = [], 0
    for row in Random(0).sample(honest, min(len(honest) // 2, len(originals) // 5)):
        if words < _MOST_HELD:
            held.append(row)
            words += sum(len(ROUGH_WORD.findall(text)) for text in fields_of(row))
    return held if words >= _FEWEST_HELD else []


def _knowing(blank: Restorer, rows: Sequence[Input], language: Language) -> Restorer:
    """With what may be stored of these rows: their usual words, pairs and shapes, and how often a word is new."""
    if not rows:
        return blank

    def words_of(text: str) -> list[str]:
        return language.text(text).words if language.unspaced else TERM.findall(text)

    words, pairs = privacy.storable_counts(rows, lambda text: map(key, words_of(text)))
    with_mixed = [row for row in rows if any(map(_MIXED_CASE.search, fields_of(row)))]
    mixed = filter(_MIXED_CASE.search, privacy.storable_counts(with_mixed, words_of).words)  # as iPhone is
    layer = replace(
        blank,
        counts=dict(words),
        pairs={" ".join(pair): count for pair, count in pairs.most_common(_MOST_PAIRS)},
        known=" ".join([*(word for word in blank.known.split() if word not in words), *sorted(mixed)]),
    )
    writing = layer.reader.writing
    shapes, rows_with, chunks = Counter[str](), Counter[str](), Counter[str]()
    shape_of: dict[str, str] = {}
    for row in dict.fromkeys(rows):
        if chunks.total() > _MOST_CHUNKS:
            break
        own = [chunk for text in fields_of(row) for chunk in hidden.seen(text).shown.split()]
        shape_of |= {chunk: writing.shape(chunk)[:16] for chunk in own if chunk not in shape_of}
        chunks.update(own)
        shapes.update(shape_of[chunk] for chunk in own)
        rows_with.update({shape_of[chunk] for chunk in own})
    sources = writing.count_sources(chunks)
    return replace(
        layer,
        shape_counts={shape: count for shape, count in shapes.items() if rows_with[shape] >= privacy.FEWEST_ROWS},
        sources={context: [round(count, 1) for count in each] for context, each in sources.items() if sum(each) >= 20},
    )


def _ever_more_cautious(layer: Restorer, slips: float | None) -> Iterator[Restorer]:
    """First about slips, then about every guess, and last about look-alikes."""
    layer = replace(layer, guesses=0)
    for each in range(0, 33, 2) if slips is None else [slips]:
        layer = replace(layer, slips=float(each))
        yield layer
    for each in (*range(1, 12), *range(12, 30, 3), NEVER):
        layer = replace(layer, guesses=float(each))
        yield layer
    for each in (2, 4, 8, 16):
        yield replace(layer, caution=layer.caution + each)


def _least_cautious(trial: Restorer, texts: Sequence[str], slips: float | None) -> Restorer:
    """The first setting that leaves nearly all words alone, in honest texts that the layer was not fitted on."""
    texts = [hidden.seen(text).shown for text in texts]
    expected = _HARM * sum(len(ROUGH_WORD.findall(text)) for text in texts)
    allowed = expected - 2.5 * sqrt(expected)  # a sample may be lucky, the more so as slips come in bursts
    found = [(text, candidates) for text in texts if (candidates := trial.candidates(text))]
    for layer in _ever_more_cautious(trial, slips):
        changed = (text[each.start : each.end] for text, candidates in found for each in layer.chosen(candidates))
        if sum(len(ROUGH_WORD.findall(written)) for written in changed) <= allowed:
            break
    return layer
