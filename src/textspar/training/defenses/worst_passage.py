"""Trains a filter's network through each text's worst passage, so that no words around a message outweigh it."""

from collections import Counter
from dataclasses import dataclass
from math import log
from random import Random
from typing import Any

import numpy as np

from textspar.core.errors import require
from textspar.core.text import Input, fields_of
from textspar.layers.base import PassageLayer, rewritten
from textspar.layers.windows import Passages
from textspar.training.defenses.base import Defense, Step, Training
from textspar.training.defenses.noise import Confusions

_SLIPPED, _WOVEN, _PADDED = 0.5, 0.3, 0.4  # the shares of texts that each trick is played on
_EDITED = 0.15  # the share of a text's words that get a slip
_CALM_WORDS = 100
_MOST_ADDED = 8  # words on each side


@dataclass
class WorstPassage(Defense):
    """Train a two-class network on short passages, and judge a text by its worst one. Needs --only-label."""

    name = "worst-passage"
    words: int = 20  # in a passage

    def __post_init__(self) -> None:
        require(self.words >= 4, "worst-passage:words must be at least 4.")

    def check(self, network: Any) -> None:
        require(
            network is None or (len(network.labels) == 2 and not network.rule.multi_label),
            "worst-passage needs a model of two classes, since one passage gives the whole answer.",
        )

    def prepare(self, run: Training) -> None:
        require(run.guarded is not None, "worst-passage guards one class. Name it with --only-label.")
        assert run.guarded is not None
        self._layer = Passages(run.guarded, self.words)
        run.layers = [*(layer for layer in run.layers if not isinstance(layer, PassageLayer)), self._layer]
        self._honest = [fields_of(row.input)[-1] for row in run.rows if row.label != run.guarded]
        guilty = [fields_of(row.input)[-1] for row in run.rows if row.label == run.guarded]
        require(bool(guilty and self._honest), "worst-passage needs training rows of both classes.")
        in_guilty, in_honest = (
            Counter(word for text in texts for word in run.language.text(text.lower()).words)  # never stored
            for texts in (guilty, self._honest)
        )
        common = [word for word, _ in (in_guilty + in_honest).most_common()]
        self._guilt = {word: log((in_guilty[word] + 1) / (in_honest[word] + 3)) for word in common}
        self._calm = sorted(common, key=self._guilt.__getitem__)[:_CALM_WORDS]
        self._confusions = Confusions(common)

    def _attacked(self, run: Training, value: Input, rng: Random) -> Input:
        """Honest texts get the same tricks, or the network would learn the tricks and not the message."""
        *others, last = fields_of(value)
        text, edits = run.language.text(last), {}
        if rng.random() < _SLIPPED:
            order = sorted(range(len(text)), key=lambda at: -self._guilt.get(text[at].lower(), 0) - rng.random())
            for at in order[: max(1, int(_EDITED * len(text)))]:
                edits[at] = rng.choice(self._confusions.of(text[at], 4) or [text[at]])
        if self._calm and rng.random() < _WOVEN:
            edits |= {at: f"{edits.get(at, text[at])} {rng.choice(self._calm)}" for at in range(1, len(text), 2)}
        last = text.with_edits(edits).render()
        if rng.random() < _PADDED:
            before, after = (rng.choice(self._honest).split() for _ in range(2))
            last = " ".join([*before[-rng.randint(1, _MOST_ADDED) :], last, *after[: rng.randint(1, _MOST_ADDED)]])
        return last if isinstance(value, str) else (*others, last)

    def backward(self, run: Training, step: Step) -> float:
        import torch

        rng = Random(int(torch.randint(1 << 48, ())))  # the loop seeds torch for each step
        texts = [rewritten(self._attacked(run, row.input, rng), run.training_layers, rng) for row in step.rows]
        worst = []
        for row, passages in zip(step.rows, map(self._layer.passages, texts), strict=True):
            encoded = run.encode(passages, rng, rewrite=False)
            if len(encoded) > 1:
                with torch.no_grad():
                    logits = run.network(run.step([row] * len(encoded), encoded).batch).float().cpu().numpy()
                encoded = [encoded[int(np.argmax(self._layer.leads(logits)))]]
            worst += encoded
        return super().backward(run, run.step(step.rows, worst))
