"""A classifier behind HTTP."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from textspar.core.scores import Answers
from textspar.core.seeding import digest
from textspar.core.specs import require, unknown
from textspar.core.text import Input
from textspar.models.adapters.answers import by_name
from textspar.models.adapters.formats import PRESETS
from textspar.models.adapters.function import FunctionClassifier
from textspar.models.adapters.http_settings import HttpSettings
from textspar.models.adapters.server import Server, parse_url
from textspar.models.classifier import Seeds
from textspar.settings.model import ModelOptions


def _chosen(row: Any, label: str) -> float:
    named = by_name(row) or {}
    if label not in named:
        raise unknown("label for --http", label, map(str, named))
    return float(named[label])


class Endpoint(FunctionClassifier):
    paid = True

    def __init__(self, url: str, options: ModelOptions) -> None:
        settings = self.settings = HttpSettings.parse(options.get("http"))
        self.format = PRESETS[settings.preset](settings)
        self.server = Server(parse_url(url), self.format, settings, 1 if settings.single else settings.batch)
        kind, label = options.get("scores") or "probabilities", self.format.label
        require(
            kind != "sigmoid" or not label,
            f"--scores sigmoid needs every label, and this format is read for one, '{label}', by the server's own "
            "decision where it gives one. Leave it out, and choose the label with --http label=NAME.",
        )
        labels = [f"not {label}", label] if label else list(options.get("labels") or ())
        super().__init__(self._fetch, labels, kind, self.server.name, sys.maxsize)  # the server cuts the batches
        self.usage, self.notes = self.server.usage, self.server.notes

    def _fetch(self, inputs: list[Input]) -> list[Any]:
        rows = [result.scores for result in self.server.fetch(inputs)]
        return [_chosen(row, self.format.label) for row in rows] if self.format.label else rows

    def answers(self, inputs: Sequence[Input], seeds: Seeds = None) -> Answers:
        scores = super().scores(inputs)
        results = self.server.take(inputs)  # only now: if one could not be read, the others are still kept
        if self.format.label and (flags := [each.flags[self.format.label] for each in results if each.flags]):
            return Answers(scores, np.array(flags, int))
        return Answers(scores, scores.argmax(1))

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.answers(inputs).scores

    def guide(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.steering(self.answers(inputs))

    def steering(self, answers: Answers) -> np.ndarray:
        scores, classes = answers
        if not self.format.usual_label:
            return scores
        # The server's threshold is unknown. This margin has the sign of its flag, and a slope on either side.
        sign = 2 * classes - 1
        return np.stack([np.zeros(len(sign)), sign * np.logaddexp(0, sign * (scores[:, 1] - scores[:, 0]))], 1)

    def identity(self) -> dict[str, object]:
        settings = self.settings
        return {
            "kind": "endpoint",
            "url": self.server.name,
            "preset": settings.preset,
            "request": self.format.request,
            "response": self.format.response,
            "single": settings.single,
            "label": self.format.label,
            "body": digest(json.dumps(settings.body, sort_keys=True)),
            "headers": sorted(map(str.lower, settings.headers)),
            "scores": self.kind,
        }
