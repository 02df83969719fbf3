"""Finds the run of words with the highest score, in one pass over a text."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from textspar.layers.backstop.words import Word

LONGEST_PASSAGE = 1000  # words


class Passage(NamedTuple):
    score: float
    words: Sequence[Word]


class _Starts:
    """The places at which the worst passage may still start. Each scores more than the next, up to the word in hand.

    A later start gains whatever an earlier one does from here on, so one that has fallen behind it is dropped.
    """

    def __init__(self) -> None:
        self.places: list[int] = []
        self.leads: list[float] = []  # of each over the next, and of the last over nothing
        self.score = 0.0  # of the first

    def add(self, place: int, score: float) -> None:
        """A word after all the others, which every passage gains."""
        self.places.append(place)
        self.leads.append(score)
        self.score += score

    def take(self, place: int, amount: float) -> None:
        """From every passage that holds this place."""
        index = bisect_right(self.places, place) - 1
        while index >= 0:
            taken = min(amount, self.leads[index])
            self.leads[index] -= taken
            self.score -= taken
            if self.leads[index] > 0:
                return
            del self.places[index], self.leads[index]
            index, amount = index - 1, amount - taken

    def drop_before(self, place: int) -> None:
        while self.places and self.places[0] < place:
            del self.places[0]
            self.score -= self.leads.pop(0)


def worst_passage(words: Sequence[Word], weights: Mapping[str, float], calm: float) -> Passage:
    """A passage scores the weights of its different features, less `calm` for each word."""
    starts, last_seen = _Starts(), dict[tuple[str, float], int]()
    best, first, last, paid = 0.0, 0, -1, 0
    for at, word in enumerate(words):
        if not word.score:
            continue
        starts.take(at, calm * (at - paid))
        starts.drop_before(at - LONGEST_PASSAGE + 1)
        score = 0.0
        for feature in word.features:
            weight = feature[1] * weights.get(feature[0], 0.0)
            if weight and last_seen.get(feature) != at:
                if feature in last_seen:  # it counts at its latest place alone
                    starts.take(last_seen[feature], weight)
                last_seen[feature] = at
                score += weight
        starts.add(at, score)
        paid = at
        if starts.score - calm > best + 1e-9:
            best, first, last = starts.score - calm, starts.places[0], at
    return Passage(best, words[first : last + 1])
