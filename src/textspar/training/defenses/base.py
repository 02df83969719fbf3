"""What a defense can do, what it sees of a training run, and the learner that the run trains."""

import json
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

from textspar.core.decision import DecisionRule
from textspar.core.errors import TextsparError, require
from textspar.core.files import write_atomically
from textspar.core.seeding import seed_for
from textspar.core.text import Input, fields_of
from textspar.layers.base import Layer, TokenLayer, VotingLayer, rewritten
from textspar.layers.registry import in_order, require_storable
from textspar.models.defended import Defended
from textspar.records.model import ModelDescription
from textspar.training.corpus import Corpus
from textspar.training.corpus import Row as Row
from textspar.training.metrics import Predictions
from textspar.training.processes import ProcessGroup

if TYPE_CHECKING:
    from torch import Tensor, nn

    from textspar.models.networks.network import Network
    from textspar.models.networks.tokens import Batch, Encoded
    from textspar.training.loss import TrainingLoss

_VALIDATION_DRAWS = 9  # for a model that votes


class Step(NamedTuple):
    """The rows of one training step, with their tokens and labels."""

    rows: list[Row]
    batch: "Batch"
    labels: "Tensor"


class Trainee(Protocol):
    """A network, or a scikit-learn model."""

    kind: str
    labels: list[str]
    rule: DecisionRule


class Learner(ABC):
    """Trains one kind of model. Read its identity before `fit`, which changes the model."""

    trainee: Trainee
    fitted: bool  # whether the starting model can classify already

    @abstractmethod
    def fit(self, run: "Training", defenses: "Sequence[Defense]") -> int:
        """Prepare the defenses and train. Returns the epoch that is kept, from 1."""

    @abstractmethod
    def model(self, layers: Sequence[Layer], fast: bool = False) -> Defended:
        """The model as it is now, behind these layers."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the model's own files."""

    @abstractmethod
    def restarted(self) -> Self:
        """Another learner, with the starting model."""

    def move_boundary(self, label: int, log_odds: float) -> None:  # noqa: B027
        """`decide_at` for a model without thresholds, as far as this kind of model allows."""

    @abstractmethod
    def identity(self) -> dict[str, object]:
        """The values that identify the starting model."""

    @property
    @abstractmethod
    def protocol(self) -> dict[str, str | float | None]:
        """How it is trained."""

    @property
    def network(self) -> "Network | None":
        return None

    @property
    def frozen(self) -> str:
        """A sentence that says why it cannot be trained; empty if it can."""
        return ""

    def decide_at(self, label: int, log_odds: float) -> None:
        """From now on, give the label where its present log-odds exceed these."""
        moved = self.model([]).rule.with_cut(label, log_odds, len(self.trainee.labels))
        if moved is None:
            self.move_boundary(label, log_odds)
        else:
            self.trainee.rule = moved

    def details(self) -> ModelDescription:
        """What the model's description says of this kind of model alone."""
        return {}

    def undeclared(self) -> list[str]:
        """What the identity cannot cover."""
        return []

    def known_words(self) -> list[str]:
        """Those of a starting model that has no tokenizer."""
        return []

    def would_forget(self, run: "Training") -> bool:
        """Whether the starting model learnt from rows that the run lacks, and `fit` does not build on it."""
        return False

    def is_reproducible(self, run: "Training") -> bool:
        """Whether a plain fit on the run's rows gives nearly the starting model, and so can tell how that fares."""
        return False

    def stand_in(self, run: "Training") -> Defended | None:
        """The starting model as it would be had it never seen the validation rows, if that can be made."""
        return None

    def out_of_fold(self, run: "Training") -> tuple[list[Row], Predictions] | None:
        """Answers to the training rows, each from a copy of the present model that was fitted without it."""
        return None

    def train_surrogate(
        self, run: "Training", key: str, architecture: str | None = None, defenses: "Sequence[Defense]" = ()
    ) -> "Training":
        """Train another network on the same rows: a `cnn` or `bilstm`, or by default a copy of this one."""
        raise TextsparError(
            f"{key} would train a second model beside this one, which only a network can do. "
            "For a fitted scikit-learn model, use vat:source=self or a run folder."
        )


@dataclass(kw_only=True)
class Training(Corpus):
    """One training run. `network` is None for a scikit-learn model."""

    learner: Learner
    network: "Network" = field(init=False)
    evasions: list[Row] = field(default_factory=list)  # trained on, but no layer takes them for honest text
    validation_is_new: bool = True  # False where the starting model may have been fitted on those rows
    epoch: int = 0
    training_layers: list[Layer] = field(default_factory=list)
    extras: "dict[str, nn.Module]" = field(default_factory=dict)  # trained with the network, but not saved
    history: list[dict[str, Any]] = field(default_factory=list)  # a record for each finished epoch
    counts: Counter[str] = field(default_factory=Counter)  # kept through a resume
    seen: list[Input] = field(default_factory=list)  # texts from elsewhere that it learns from
    work: Path | None = None  # the folder of its checkpoints, if it can be resumed
    group: ProcessGroup = field(default_factory=ProcessGroup)

    def __post_init__(self) -> None:
        self.network = self.learner.network  # type: ignore[assignment]
        self.known = self.learner.known_words()

    @property
    def labels(self) -> list[str]:
        return self.learner.trainee.labels

    @property
    def rule(self) -> DecisionRule:
        return self.learner.trainee.rule

    @cached_property
    def loss(self) -> "TrainingLoss":
        from textspar.training.loss import loss_for

        return loss_for(self.network)

    def has(self, row: Row, label: int) -> bool:
        return label in self.rule.members(row.label)

    def prepare(self, defenses: "Sequence[Defense]") -> None:
        import torch

        for defense in defenses:
            torch.manual_seed(seed_for(self.seed, "prepare", defense.name))
            defense.prepare(self)
            self.layers, self.training_layers = in_order(self.layers), in_order(self.training_layers)
            require_storable(self.layers)

    def remember(self, key: str, compute: Callable[[], Any]) -> Any:
        """A JSON value that is computed once, however often the run is resumed and however many processes share it."""

        if self.work is None:
            return compute()
        path = self.work / f"{key}.json"

        def stored() -> Any:
            if not path.exists():
                with self.group.own_random_state():
                    write_atomically(path, json.dumps(compute()))
            return json.loads(path.read_text())

        return self.group.once(stored)

    def classifier(self, fast: bool = True) -> Defended:
        """The model as it is now, behind its inference layers."""
        return self.learner.model(self.layers, fast)

    def predict(self, rows: Sequence[Row]) -> Predictions:
        """The present model's answers, at full precision. One that votes gets only a few draws."""
        layers = [
            replace(each, draws=min(each.draws, _VALIDATION_DRAWS)) if isinstance(each, VotingLayer) else each
            for each in self.layers
        ]
        return Predictions.of(self.learner.model(layers), rows)

    def unseen(self) -> tuple[list[Row], Predictions]:
        """As many rows as can be had that the weights were not fitted on, and the answers to them behind the layers.

        These are the training rows where the model can be refitted without them, and otherwise the validation rows.
        """
        found = self.learner.out_of_fold(self)
        if found is None and not self.validation_is_new:
            self.warn(
                "maybe-seen",
                "The false-positive rate was set on rows of DATA. If the model was fitted on them, it will stop more "
                "honest texts than that: name other rows with --validation.",
            )
        return found or (self.validation, self.predict(self.validation))

    def encode(self, inputs: Sequence[Input], rng: Random, rewrite: bool = True) -> "list[Encoded]":
        """Through the training layers; without `rewrite`, the texts have passed those that work on text already."""
        tokens = self.network.tokens
        encoded = tokens.quick([rewritten(value, self.training_layers if rewrite else [], rng) for value in inputs])
        for layer in self.training_layers:
            if isinstance(layer, TokenLayer):
                encoded = [layer.retoken(row, tokens, rng) for row in encoded]
        return encoded

    def step(self, rows: list[Row], encoded: "Sequence[Encoded]") -> Step:
        from textspar.models.networks.tokens import Batch

        return Step(rows, Batch.of(encoded, self.network.tokens.pad), self.loss.targets([row.label for row in rows]))

    def losses(self, logits: "Tensor", labels: "Tensor") -> "Tensor":
        """Each example's cross-entropy, times its class weight. For a multi-label model, the sum over its labels."""
        return self.loss(logits, labels)


class Defense:
    """Subclass it as a dataclass of parameters, and override the hooks that you need. Each does nothing by default.

    Examples:
        >>> class Shout(textspar.Defense):
        ...     def alter(self, text, rng):
        ...         return text.upper() if rng.random() < 0.5 else text
        >>> rows = [(f"{text} {at}", text) for at in range(10) for text in ("prize", "lunch")]
        >>> textspar.harden("cnn", rows, [Shout()], out="model", vectors="learned", epochs=1)["defenses"]
        ['Shout']
    """

    name: ClassVar[str] = "custom"
    needs_embeddings: ClassVar[bool] = False  # whether it calls the network on embeddings, which some cannot take
    needs_calibration: ClassVar[bool] = False  # whether it leaves a network unsure, so that its scores are refitted
    spends_false_positives: ClassVar[bool] = False  # whether it sets the model to `Corpus.false_positives` itself

    def identity(self) -> dict[str, Any] | None:
        """The parameters as plain JSON values, by which a stored model is known again; None if they are not known."""
        if is_dataclass(self):
            return asdict(self)
        return {} if type(self).__init__ is object.__init__ else None

    def named_files(self) -> list[Path]:
        """The files whose contents decide what it does. By default, those that a parameter names."""
        values = (self.identity() or {}).values()
        return [Path(value) for value in values if isinstance(value, str | os.PathLike) and os.path.isfile(value)]

    def written(self) -> str:
        """As `name:key=value,...`."""
        name = type(self).__name__ if self.name == Defense.name else self.name
        return f"{name}:{','.join(f'{key}={value}' for key, value in (self.identity() or {}).items())}".rstrip(":")

    @property
    def needs_training(self) -> bool:
        return True

    @property
    def idle_epochs(self) -> int:
        """The first so many epochs are ordinary training, so none of them is kept as the best if a later one is run."""
        return 0

    def check(self, network: Any) -> None:
        """Raise `TextsparError` if the defense has no meaning for this network, which is None for other models."""

    def prepare(self, run: Training) -> None:
        """Once, before the first epoch. Add inference layers here."""

    def start_epoch(self, run: Training) -> list[Row]:
        """Rows to train on in this epoch, beside `run.rows`."""
        return []

    def alter(self, text: str, rng: Random) -> str:
        """A training text, changed afresh in each epoch."""
        return text

    def alter_row(self, row: Row, rng: Random) -> Row:
        """As `alter`, for a change that depends on the row's label."""
        texts = tuple(self.alter(text, rng) for text in fields_of(row.input))
        return row._replace(input=texts[0] if isinstance(row.input, str) else texts)

    def backward(self, run: Training, step: Step) -> float:
        """Leave the gradients on the parameters, and return the loss. Only one defense of a run may override it."""
        loss = run.losses(run.network(step.batch), step.labels).mean()
        loss.backward()
        return loss.item()

    def end_epoch(self, run: Training) -> dict[str, float]:
        """Figures for this epoch's record."""
        return {}

    def finish(self, run: Training) -> None:
        """Once, with the best epoch's weights, before saving."""


class LayerDefense(Defense):
    """An inference layer that training texts pass through as well."""

    @property
    def needs_training(self) -> bool:
        return False

    def layer(self, run: Any) -> Layer:
        """The layer, fitted on the corpus. In `harden`, that is the whole `Training`."""
        raise NotImplementedError

    def prepare(self, run: Training) -> None:
        layer = self.layer(run)
        run.layers.append(layer)
        run.training_layers.append(layer)


def require_shares(defense: Defense, *names: str) -> None:
    for name in names:
        require(
            0 <= getattr(defense, name) <= 1,
            f"{defense.name}:{name} must be between 0 and 1, not {getattr(defense, name)}.",
        )


def require_positive(defense: Defense, *names: str) -> None:
    for name in names:
        require(getattr(defense, name) > 0, f"{defense.name}:{name} must be above 0.")


def altered(row: Row, defenses: Sequence[Defense], rng: Random) -> Row:
    for defense in () if row.adversarial else defenses:
        row = defense.alter_row(row, rng)
    return row
