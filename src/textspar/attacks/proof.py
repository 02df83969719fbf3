"""Proves that no edits of an attack can overturn a row, by running the model on every reading within their reach."""

from collections.abc import Iterator
from itertools import combinations, islice, product
from random import Random
from typing import Literal, NamedTuple

from textspar.attacks.base import Attack
from textspar.attacks.candidates.characters import Typos
from textspar.attacks.candidates.synonyms import Neighbours, Synonyms, WordNetSynonyms
from textspar.attacks.languages import lacking
from textspar.attacks.trial import Context, Trial
from textspar.core.text import Input, Text
from textspar.engine.goal import Goal
from textspar.engine.helpers import Helpers
from textspar.engine.victim import Victim
from textspar.layers.base import Layer, ScoringLayer
from textspar.layers.wordwise import Options, WordwiseLayer
from textspar.models.defended import Defended

_LISTED = (Typos, WordNetSynonyms, Neighbours, Synonyms)  # sources that give all a word's candidates, and no sample
_FIRST_BATCH, _LARGEST_BATCH = 16, 512  # texts; the first counterexample ends a row

Ending = Literal["proven", "wrong", "overturned", "too-many-readings"]


class Proof(NamedTuple):
    """What is known of one row."""

    ending: Ending
    predicted: int  # the decision on the text as it is
    radius: int | None  # so many edits were shown to change nothing; None where the text is wrong as it is
    readings: int  # within the cap
    counterexample: Input | None = None


def first_reader(model: Defended) -> Layer | None:
    """The first layer that rewrites texts. What comes after it sees only its reading."""
    return next((layer for layer in model.layers if type(layer).rewrite is not Layer.rewrite), None)


def obstacle(victim: Victim, attack: Attack) -> str | None:
    """Why nothing can be proven of this model under this attack, if that is so."""
    if missing := lacking(attack):
        return missing
    if not isinstance(attack.candidates, _LISTED):
        return (
            f"{attack.name} has no fixed list of edits for each word, so nothing can be proven against it. "
            "These have: typos, and in English synonyms, pwws, textfooler, genetic and a2t."
        )
    for layer in victim.model.layers:
        if layer.random:
            return f"The layer {layer.kind} draws at random, so no count of readings proves anything. Leave it out."
        if isinstance(layer, ScoringLayer) or layer.guarded is not None:
            return f"The layer {layer.kind} also judges a text as it was written, which voids the proof. Leave it out."
    first = first_reader(victim.model)
    if first and not isinstance(first, WordwiseLayer):
        remedy = "Add stable, which takes it in" if first.kind == "restore" else "Leave it out"
        return f"The layer {first.kind} may read a word by its context, so its readings cannot be listed. {remedy}."
    if victim.random:
        return f"The model {victim.model.name} answers at random, so no count of readings proves anything."
    return None


def counts_by_edits(options: Options, cap: int) -> list[int]:
    """How many texts have exactly 0, 1, 2... of these edits, up to the cap."""
    counts = [1] + [0] * min(cap, len(options))
    for words in options.values():
        for edits in range(len(counts) - 1, 0, -1):
            counts[edits] += counts[edits - 1] * len(words)
    return counts


def _edited(text: Text, options: Options, edits: int) -> Iterator[Input]:
    for positions in combinations(options, edits):
        for words in product(*(options[at] for at in positions)):
            yield text.with_edits(dict(zip(positions, words, strict=True))).input


class Prover:
    """For a model and an attack that have no `obstacle`.

    It runs the whole model on real edited texts, one for each reading of the first layer. So thresholds, windows and
    later layers need no argument of their own, and a failure is a counterexample. The attack's constraints are not
    asked, and words beyond the model's window may change too: both only add texts.

    Args:
        victim: The examined model.
        attack: As it runs in the texts' language.
        max_readings: The most texts that the model is run on for one row.
    """

    def __init__(self, victim: Victim, attack: Attack, max_readings: int) -> None:
        self.victim, self.attack, self.max_readings = victim, attack, max_readings
        self._layer, self._context = first_reader(victim.model), Context(Helpers())

    def options(self, text: Text) -> Options:
        """Every edit that the attack may make."""
        candidates, rng, found = self.attack.candidates, Random(0), {}
        assert callable(candidates)
        for at, word in enumerate(text.words):
            if word.lower().replace("’", "'") not in self.attack.stop_words:
                found[at] = sorted(set(candidates(text, at, rng)) - {word})
        return {at: words for at, words in found.items() if words}

    def prove(self, text: Text, truth: int, all_or_nothing: bool = False) -> Proof:
        """With ever more edits, while their readings are few enough. A text must keep each label that it rightly has.

        Args:
            text: The row's original.
            truth: The decision that is right for it.
            all_or_nothing: Try no edit at all on a row that has too many readings.
        """
        rule, options = self.victim.rule, self.options(text)
        if isinstance(self._layer, WordwiseLayer):
            options = self._layer.distinct(text, options)
        cap = Trial(self.attack, text, Goal(self.victim, truth, None, None, Random(0)), 0, self._context).cap
        counts = counts_by_edits(options, cap)
        (predicted,) = rule.decide(self.victim.answers([text.original]))
        held, total = set(rule.members(predicted)).intersection(rule.members(truth)), sum(counts)
        if not held:
            return Proof("wrong", predicted, None, total)
        for edits in range(1, len(counts)):
            if (total if all_or_nothing else sum(counts[: edits + 1])) > self.max_readings:
                return Proof("too-many-readings", predicted, edits - 1, total)
            found = self._counterexample(_edited(text, options, edits), held)
            if found is not None:
                return Proof("overturned", predicted, edits - 1, total, found)
        return Proof("proven", predicted, cap, total)

    def _counterexample(self, inputs: Iterator[Input], held: set[int]) -> Input | None:
        rule, size = self.victim.rule, _FIRST_BATCH
        while batch := list(islice(inputs, size)):
            for value, decision in zip(batch, rule.decide(self.victim.answers(batch)), strict=True):
                if not held.issubset(rule.members(decision)):
                    return value
            size = min(2 * size, _LARGEST_BATCH)
        return None
