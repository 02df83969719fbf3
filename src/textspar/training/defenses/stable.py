"""Fits the `stable` layer, and trains on the worst reading that typos can still reach behind it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, islice
from math import exp, log
from random import Random

from textspar.attacks import suite
from textspar.core import privacy
from textspar.core.errors import require
from textspar.core.text import WORD, fields_of, match_case
from textspar.layers.restore import tables
from textspar.layers.stable import Stable, is_spelt, stable_key
from textspar.lexicon.languages import ENGLISH, Language
from textspar.training.clusters import ClassShares, clustered, reachable
from textspar.training.corpus import Corpus, Row
from textspar.training.defenses.base import LayerDefense, require_shares
from textspar.training.defenses.restore import WORDFREQ_CREDIT

_SOURCES = 10_000  # the commonest words, whose typos decide the clusters
_OWN_SHARE, _LITTLE_DATA = 0.85, 5_000  # of a word's frequency, from the owner's texts; half of it at so many words
_UNCOUNTED = 20.0  # the cost of a word that a list has without its frequency
_LETTER_WORDS = 1_000  # the commonest, whose letters and signs are the language's own
_CREDIT = "The word list is from symspellpy, pyspellchecker, Faker and TextBlob (MIT), and GoEmotions (Apache-2.0)."


@dataclass
class StableDefense(LayerDefense):
    """Give a word's typos one reading, and train on the worst that remains (Jones et al. 2020). Can be certified."""

    name = "stable"
    distinctness: float = 0.3  # from 0, which merges all words that typos can confuse, to 1, which merges none
    evidence: float = 10.0  # how strongly words of different classes are kept apart
    worst: float = 1.0  # the share of training texts that get their worst reading
    words: int = 100_000  # the most that are taken from the language's list

    def __post_init__(self) -> None:
        require_shares(self, "distinctness", "worst")
        require(min(self.evidence, self.words) >= 0, "stable:evidence and stable:words cannot be negative.")

    def layer(self, corpus: Corpus) -> Stable:
        language = self._language = corpus.language
        require(
            not language.unspaced, f"stable needs an alphabet and spaces between words, which {language.name} lacks."
        )
        if missing := language.lacks("frequencies"):
            require(bool(corpus.rows), f"Without DATA, stable has no words to read with. {missing}")
            corpus.warn("missing-resource", f"stable knows only the words of the training texts. {missing}")
        own = privacy.storable_counts(corpus.originals, lambda text: WORD.findall(text.lower())).words
        kept = {stable_key(word): word.lower() for phrase in corpus.keep for word in WORD.findall(phrase)}
        shares, spellings = _frequencies(own, dict(islice(_general_costs(language).items(), self.words)), kept)
        words = sorted(shares, key=lambda key: (-shares[key], key))
        require(bool(words), "stable has no words to read with: too few training rows share any.")

        def typos(key: str) -> list[str]:
            found = chain.from_iterable(language.typos(spellings[key]).values())
            return list(found if key.isascii() and spellings[key] == key else map(stable_key, found))

        spelt = list(filter(is_spelt, words))
        reach, classes = reachable(spelt, _SOURCES, typos), _classes(corpus, set(map(stable_key, own)))
        free = {key: found - kept.keys() for key, found in reach.items() if key not in kept}
        heads = clustered(free, shares, classes, self.distinctness, self.evidence)
        codes = {key: spellings[heads.get(key, key)] for key in words}
        letters = set(stable_key(language.alphabet)).union(*words[:_LETTER_WORDS])
        self._layer = Stable(
            " ".join(words),
            {key: code for key, code in codes.items() if code != key},
            "".join(sorted(each for each in letters if is_spelt(each * 3))),
            language.keyboard,
            _CREDIT if language is ENGLISH else WORDFREQ_CREDIT,
        )
        self._readings = {key: sorted({codes[each] for each in found}) for key, found in reach.items()}
        self._classes = defaultdict[str, Counter[int]](Counter)
        for key, counts in _classes(corpus, set(words)).items():  # never stored
            self._classes[codes[key]].update(counts)
        self._shares = ClassShares(self._classes.values())
        return self._layer

    def _support(self, reading: str, label: int) -> float:
        return log(self._shares.of(self._classes.get(reading, Counter()), label))

    def alter_row(self, row: Row, rng: Random) -> Row:
        """Within the cap of `typos`, the readings that the counts of words make least likely in the row's class."""
        if rng.random() >= self.worst:
            return row
        text, changes = self._language.text(row.input), []
        for at, word in enumerate(text.words):
            key = stable_key(word)
            if readings := self._readings.get(key):
                support, reading = min((self._support(each, row.label), each) for each in readings)
                changes.append((support - self._support(self._layer.codes.get(key, key), row.label), at, reading))
        worst = sorted(changes)[: suite.typos().cap(len(text))]
        edits = {at: match_case(reading, text[at]) for change, at, reading in worst if change < 0}
        return row._replace(input=text.with_edits(edits).input)


def _general_costs(language: Language) -> Mapping[str, float]:
    """Of the language's words, the commonest first."""
    if language is not ENGLISH:
        return language.costs
    costs = dict(sorted(tables.english().costs.items(), key=lambda pair: pair[1]))
    return costs | {word: _UNCOUNTED for word in language.known_words() if word not in costs}


def _frequencies(
    own: Counter[str], general: Mapping[str, float], kept: Mapping[str, str]
) -> tuple[dict[str, float], dict[str, str]]:
    """By `stable_key`: each word's share of a text, and its usual spelling."""
    weight = _OWN_SHARE / (own.total() + _LITTLE_DATA)
    rest = 1 - weight * own.total()
    by_spelling = {word: rest * exp(-cost) for word, cost in general.items()}
    for word, count in own.items():
        by_spelling[word] = by_spelling.get(word, 0) + weight * count
    shares, spellings = defaultdict[str, float](float), dict(kept)
    for word in sorted(by_spelling, key=lambda word: (-by_spelling[word], word)):
        key = stable_key(word)
        if WORD.fullmatch(word):
            shares[key] += by_spelling[word]
            spellings.setdefault(key, word)
    for key in kept:
        shares[key] += exp(-_UNCOUNTED)
    return dict(shares), spellings


def _classes(corpus: Corpus, keys: set[str]) -> dict[str, Counter[int]]:
    """How often each of these words occurs in each class."""
    found = defaultdict[str, Counter[int]](Counter)
    for row in corpus.rows:
        for word in (word for text in fields_of(row.input) for word in WORD.findall(text)):
            if not row.adversarial and (key := stable_key(word)) in keys:
                found[key][row.label] += 1
    return found
