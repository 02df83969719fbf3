"""Marks a text that looks disguised, whether or not it can be read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from textspar.layers.base import FlagLayer
from textspar.layers.multilingual import MultilingualRestorer
from textspar.layers.restore import Restorer


@dataclass
class Flag(FlagLayer):
    kind = "flag"
    reader: dict[str, Any]  # the fields of the `restore` layer that weighs the evidence
    threshold: float
    rate: float  # the share of honest validation rows that it was set to mark, at most

    @cached_property
    def _reader(self) -> Restorer | MultilingualRestorer:
        return (MultilingualRestorer if "language" in self.reader else Restorer)(**self.reader)

    def flags(self, text: str) -> bool:
        return self._reader.suspicion(text) > self.threshold
