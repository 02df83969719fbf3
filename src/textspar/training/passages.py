"""Fits the backstop's weights: logistic regression through each text's worst passage, as an attacker would leave it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textspar.core import privacy
from textspar.core.scores import sigmoid
from textspar.core.text import UNSPACED
from textspar.layers.backstop.layer import matched_words
from textspar.layers.backstop.words import CAPITALS, DIGITS, LINK, ODD, SIGN, TERM, Features, Word, Words
from textspar.layers.restore.lexicon import key
from textspar.layers.restore.reader import Reader
from textspar.lexicon.languages import Language

FOLDS = 4
_STEPS, _LEARNING_RATE = 60, 0.15
_L1, _L2 = 0.2, 3.0  # on a weight over its feature's scale
_LEAST_SCALE, _ODD_SCALE = 0.05, 3.0
_REPLANNED = 4  # steps, after which the attacker chooses the words to edit again
_CACHED = 200_000  # words
_ATTACKED = 0.8  # how much of a guilty text counts as an attacker leaves it; the rest counts as it is
_EDITED = 0.15  # the share of a text's words that an attacker damages
_WOVEN = 1.5  # how much longer calm words between the others make a passage
_ERASED = 0.5  # how much a text whose most guilty words cannot be read at all counts, for the weight of odd writing
_WALL = 1e4  # what it costs a passage to cross from one text into the next
_COMMON_WORDS = 15_000  # of the language, among which a slip's victims are looked for


class Examples(NamedTuple):
    """What the backstop learns from."""

    texts: Sequence[str]
    guilty: np.ndarray  # for each text, whether it has the guarded class
    counts: np.ndarray  # how much it counts, up to 1
    folds: np.ndarray  # the fold that holds it out


def features_of(originals: Sequence[str], language: Language) -> list[str]:
    """Those that may be stored, odd writing first."""

    def words_of(text: str) -> list[str]:
        terms = [key(term) for term in TERM.findall(text)]
        return [word for term in terms for word in (language.text(term).words if UNSPACED.search(term) else [term])]

    rows_with = Counter(sign for text in dict.fromkeys(originals) for sign in set(SIGN.findall(text)))
    signs = sorted(sign for sign, count in rows_with.items() if count >= privacy.FEWEST_ROWS)
    return [ODD, CAPITALS, LINK, *DIGITS.values(), *signs, *privacy.storable_counts(originals, words_of).words]


def fit(
    examples: Examples, names: Sequence[str], reader: Reader, usual: float, calm: float
) -> tuple[list[dict[str, float]], Words]:
    """For each fold, the weights of the features `names` that were fitted on the other folds; and how texts were read.

    A first fit on the words as they are written says which are guilty, so that the others can be read as those.
    """
    unspaced = [name for name in names if UNSPACED.search(name)]  # only the matcher can find those
    literal = Words({word: len(word) ** 2 for word in unspaced}, unspaced, reader, usual, _CACHED)
    first = _Problem(examples, names, literal, calm).solved(examples.counts)
    words = Words(dict.fromkeys(names, 1e-6) | first, matched_words(first, calm), reader, usual, _CACHED)
    problem = _Problem(examples, names, words, calm)
    return [problem.solved(examples.counts * (examples.folds != fold)) for fold in range(FOLDS)], words


class _Texts:
    """The words of many texts in one array, with a wall after each text."""

    def __init__(self, texts: Sequence[Sequence[int]], features: sparse.csr_array) -> None:
        self.features = features  # a row for each kind of word
        self.kind = np.array([kind for text in texts for kind in (*text, 0)], int)
        self.lengths = np.array([len(text) + 1 for text in texts], int)
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.text = np.repeat(np.arange(len(texts)), self.lengths)

    def scores(self, weights: np.ndarray) -> np.ndarray:
        return (self.features @ weights)[self.kind]

    def gradient(self, by_word: np.ndarray) -> np.ndarray:
        return self.features.T @ np.bincount(self.kind, by_word, self.features.shape[0])

    def edited(self, gains: np.ndarray) -> np.ndarray:
        """For each word, whether it is among those of its text whose edits gain an attacker most."""
        order = np.argsort(self.text - gains / (gains.max() + 1))
        rank = np.empty(len(order), int)
        rank[order] = np.arange(len(order)) - self.starts[self.text]
        return rank < np.maximum((_EDITED * (self.lengths - 1)).astype(int), 1)[self.text]

    def worst_passages(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each text the largest sum over a run of its words; and for each word whether it is in that run."""
        scores = scores.copy()
        scores[self.starts + self.lengths - 1] = -_WALL
        totals = np.concatenate([[0], np.cumsum(scores[:-1])])
        sums = totals - np.minimum.accumulate(totals)  # of the best run that ends before each word
        best, places = np.maximum.reduceat(sums, self.starts), np.arange(len(sums))
        ends = np.maximum.reduceat(np.where(sums == best[self.text], places, 0), self.starts)
        firsts = np.maximum.accumulate(np.where(sums == 0, places, 0))[ends]
        inside = (places >= firsts[self.text]) & (places < ends[self.text])
        return best, inside | (best == 0)[self.text]  # or a text without any guilty word would teach nothing


class _Problem:
    """The loss of some texts under one way of reading them."""

    def __init__(self, examples: Examples, names: Sequence[str], words: Words, calm: float) -> None:
        self.examples, self.names, self.calm = examples, names, calm
        kinds: dict[Features, int] = {(): 0}
        texts = [
            [kinds.setdefault(new, len(kinds)) for new in _new_features(words.of(text))] for text in examples.texts
        ]
        columns = {name: at for at, name in enumerate(names)}
        cells = [(share, at, columns[name]) for kind, at in kinds.items() for name, share in kind if name in columns]
        shares, rows, places = np.array(cells).reshape(-1, 3).T
        features = sparse.csr_array((shares, (rows.astype(int), places.astype(int))), (len(kinds), len(names)))
        self.plain = _Texts(texts, features)
        self.attacked = _Texts([texts[at] for at in np.flatnonzero(examples.guilty)], features)
        self.left = _left_by_a_slip(words, names)

    def solved(self, counts: np.ndarray) -> dict[str, float]:
        """The weights for texts that count so much, by Adam. None goes below zero, so no word calms beyond `calm`."""
        scales = self._scales(counts)
        pace = np.minimum(scales, 1)
        weights, bias = (self.calm + 0.05) * pace, -2.0
        mean, variance = np.zeros(len(weights) + 1), np.zeros(len(weights) + 1)
        for step in range(1, _STEPS + 1):
            if step % _REPLANNED == 1:
                edited = self.attacked.edited(self.attacked.scores(weights * (1 - self.left)))
                erased = self.attacked.edited(self.attacked.scores(weights))
            gradient = self._gradient(weights, bias, counts, edited, erased)
            gradient[:-1] += _L1 / scales + _L2 * weights / scales**2
            mean, variance = 0.9 * mean + 0.1 * gradient, 0.99 * variance + 0.01 * gradient**2
            direction = mean / (1 - 0.9**step) / (np.sqrt(variance / (1 - 0.99**step)) + 1e-8)
            change = _LEARNING_RATE * (1 - 0.9 * step / _STEPS) * direction
            weights, bias = (weights - pace * change[:-1]).clip(min=0), bias - 2 * change[-1]
        return {name: weight for name, weight in zip(self.names, weights.tolist(), strict=True) if weight > 0.02}

    def _scales(self, counts: np.ndarray) -> np.ndarray:
        """The logarithm of how much commoner a feature is in guilty texts, as Wang and Manning (2012) scale features.

        So weight goes to the words that honest texts hardly have, which is what a low false-positive rate needs.
        """
        guilty, honest = counts * self.examples.guilty, counts * ~self.examples.guilty
        in_guilty = (self.plain.gradient(guilty[self.plain.text]) + 0.5) / (guilty.sum() + 1)
        in_honest = (self.plain.gradient(honest[self.plain.text]) + 1) / (honest.sum() + 1)
        scales = np.log(in_guilty / in_honest).clip(min=_LEAST_SCALE)
        scales[0] = _ODD_SCALE  # attackers write oddly, whether or not the rows do
        return scales

    def _gradient(
        self, weights: np.ndarray, bias: float, counts: np.ndarray, edited: np.ndarray, erased: np.ndarray
    ) -> np.ndarray:
        """For the weights and then the bias. A guilty text counts as it is, and after slips and weaving.

        Args:
            weights: Of the features.
            bias: The log-odds of a text without any.
            counts: How much each text counts.
            edited: For each word of the guilty texts, whether it gets a slip.
            erased: And whether it is damaged past reading, in the trial that teaches the weight of odd writing.
        """
        guilty = self.examples.guilty
        best, inside = self.plain.worst_passages(self.plain.scores(weights) - self.calm)
        errors = (sigmoid(best + bias) - guilty) * np.where(guilty, 1 - _ATTACKED, 1) * counts
        gradient = self.plain.gradient(errors[self.plain.text] * inside)

        def attacked(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            best, inside = self.attacked.worst_passages(scores - _WOVEN * self.calm)
            errors = (sigmoid(best + bias) - 1) * counts[guilty]
            return errors, errors[self.attacked.text] * inside

        whole, slipped = self.attacked.scores(weights), self.attacked.scores(weights * self.left)
        more_errors, by_word = attacked(np.where(edited, slipped, whole))
        gradient += _ATTACKED * self.attacked.gradient(by_word * ~edited)
        gradient += _ATTACKED * self.attacked.gradient(by_word * edited) * self.left

        _, by_word = attacked(np.where(erased, weights[0], whole))
        gradient[0] += _ERASED * by_word[erased].sum()
        return np.append(gradient, errors.sum() + _ATTACKED * more_errors.sum())


def _new_features(words: Sequence[Word]) -> Iterator[Features]:
    """For each word, the features that no earlier word of the text has. A passage counts each once."""
    seen: set[tuple[str, float]] = set()
    for word in words:
        if seen.isdisjoint(word.features):
            yield word.features
        else:
            yield tuple(feature for feature in word.features if feature not in seen)
        seen.update(word.features)


def _left_by_a_slip(words: Words, names: Sequence[str]) -> np.ndarray:
    """For each feature, the share of its weight that is left when one slip turns its word into a common one."""
    left = {CAPITALS: 0.0}
    for word in islice(words.reader.lexicon.suggested, _COMMON_WORDS):
        doubt = words.doubt(word)
        for match in words.matcher.whole(word, 1, every=True) if doubt < 1 else ():
            if match.word != word:
                left[match.word] = min(left.get(match.word, 1.0), doubt)
    return np.array([left.get(name, 1.0) for name in names])
