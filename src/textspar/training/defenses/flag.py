"""Sets the `flag` layer's threshold."""

from dataclasses import asdict, dataclass

from textspar.core.specs import require
from textspar.core.text import fields_of
from textspar.data import labels
from textspar.layers.flag import Flag
from textspar.layers.multilingual import MultilingualRestorer
from textspar.layers.registry import in_order
from textspar.layers.restore import Restorer
from textspar.training.defenses.base import Defense, Training, require_shares
from textspar.training.defenses.restore import Restore


@dataclass
class FlagDefense(Defense):
    """Mark texts that look disguised, for blocking or review. The model's answer does not change."""

    name = "flag"
    rate: float = 0.02  # of the honest validation rows that may be marked
    honest: str | None = None  # the class whose rows are honest; by default all rows are

    def __post_init__(self) -> None:
        require_shares(self, "rate")

    @property
    def needs_training(self) -> bool:
        return False

    def prepare(self, run: Training) -> None:
        only = (
            None if self.honest is None else labels.find(self.honest, run.classifier(fast=False).labels, "flag:honest")
        )
        honest = [row for row in run.validation if only is None or run.has(row, only)]
        self._honest = [row.input for row in honest if not row.adversarial]
        require(bool(self._honest), "flag sets its threshold on honest rows: give harden DATA or --validation.")

    def finish(self, run: Training) -> None:
        readers = [layer for layer in run.layers if isinstance(layer, Restorer | MultilingualRestorer)]
        reader = readers[0] if readers else Restore().layer(run)
        evidence = sorted((max(map(reader.suspicion, fields_of(value))) for value in self._honest), reverse=True)
        # A new honest text exceeds the k-th highest of n with a chance of k / (n + 1).
        allowed = int(self.rate * (len(evidence) + 1))
        if not allowed:
            run.warn(
                "few-honest-rows",
                f"With {len(evidence)} honest validation rows, flag may mark up to {1 / (len(evidence) + 1):.1%} of "
                f"honest texts, not {self.rate:.1%}. Give it more.",
            )
        layer = Flag(asdict(reader), evidence[min(max(allowed, 1), len(evidence)) - 1], self.rate)
        run.layers = in_order([*run.layers, layer])
