"""Groups words whose typos are read as each other, so that few readings are left for an attacker to choose from."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

_DOUBT = 4.0  # rows of the usual mix of classes that are added to a word's own


def reachable(words: Sequence[str], sources: int, typos: Callable[[str], Iterable[str]]) -> dict[str, set[str]]:
    """For each of the first so many words, which come likeliest first: itself, and those that its typos are read as."""
    listed, by_ends, reach = set(words), defaultdict(list), {}
    for word in words[:sources]:
        by_ends[word[0], word[-1]].append(word)
    for alike in by_ends.values():  # a typo keeps a word's ends
        meant: dict[str, str] = {}
        for word in alike:
            found = set(typos(word))
            real = found & listed
            taken = found & meant.keys()
            reach[word] = {word, *real, *map(meant.__getitem__, taken)}
            meant.update(dict.fromkeys(found - real - taken, word))
    return reach


class ClassShares:
    """Which classes a word's occurrences are in."""

    def __init__(self, by_word: Iterable[Counter[int]]) -> None:
        counts = Counter[int]()
        for each in by_word:
            counts.update(each)
        total = counts.total()
        self._usual = {label: count / total for label, count in counts.items()}

    def of(self, counts: Counter[int], label: int) -> float:
        """The share in one class. That of a rare word stays near the usual one."""
        return (counts[label] + _DOUBT * self._usual.get(label, 1.0)) / (counts.total() + _DOUBT)

    def distance(self, one: Counter[int], other: Counter[int]) -> float:
        return sum((self.of(one, label) - self.of(other, label)) ** 2 for label in self._usual)


@dataclass
class _Cluster:
    words: list[str]
    share: float  # of all words in a text
    squares: float  # the sum of its words' squared shares
    sources: set[str]  # the words that can be read as one of these
    classes: Counter[int]

    def take(self, other: "_Cluster") -> None:
        self.words += other.words
        self.share += other.share
        self.squares += other.squares
        self.sources |= other.sources
        self.classes = self.classes + other.classes


def clustered(
    reach: Mapping[str, set[str]],
    shares: Mapping[str, float],
    classes: Mapping[str, Counter[int]],
    distinctness: float,
    evidence: float,
) -> dict[str, str]:
    """From each word that shares a cluster to its commonest word.

    From the commonest word down, its cluster takes in each one that it can reach, if the readings which that spares
    outweigh what is lost. Losses are variances within the cluster, and all is weighted by frequency.

    Args:
        reach: As `reachable` gives it.
        shares: The frequency of each word.
        classes: How often a word occurs in each class.
        distinctness: The weight of telling the words apart. A reading that is spared has the rest of 1.
        evidence: The weight of what the words say of the class.
    """

    def commonest_first(words: Iterable[str]) -> list[str]:
        return sorted(words, key=lambda word: (-shares[word], word))

    class_shares, of = ClassShares(classes.values()), {}
    for word in set(chain.from_iterable(reach.values())):
        of[word] = _Cluster([word], shares[word], shares[word] ** 2, set(), classes.get(word, Counter()))
    for source, words in reach.items():
        for word in words:
            of[word].sources.add(source)

    def pays(one: _Cluster, other: _Cluster) -> bool:
        share = one.share + other.share
        spared = sum(shares[word] for word in sorted(one.sources & other.sources))
        blurred = one.squares / one.share + other.squares / other.share - (one.squares + other.squares) / share
        lost = one.share * other.share / share * class_shares.distance(one.classes, other.classes)
        return (1 - distinctness) * spared > distinctness * blurred + evidence * lost

    for source in commonest_first(reach):
        for word in commonest_first(reach[source]):
            one, other = of[source], of[word]
            if one is not other and pays(one, other):
                one.take(other)
                of.update(dict.fromkeys(other.words, one))
    heads = {word: commonest_first(cluster.words)[0] for word, cluster in sorted(of.items())}
    return {word: head for word, head in heads.items() if word != head}
