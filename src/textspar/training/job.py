"""A training job: what the user gave, read and checked, and the values by which the job is known again."""

import copy
import inspect
import json
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from textspar.core import specs
from textspar.core.errors import require
from textspar.core.operating_point import rows_to_set
from textspar.core.seeding import digest, file_digest
from textspar.data import label_sets
from textspar.data import labels as label_names
from textspar.data.examples import Example, classes_of
from textspar.layers.base import ScoringLayer
from textspar.lexicon import detection
from textspar.lexicon.languages import ENGLISH, Language
from textspar.models import estimator_files, folder
from textspar.models.private_record import TrainingRecord, training_record
from textspar.models.thresholds import read_thresholds
from textspar.records.model import ModelDescription
from textspar.records.run import Notice
from textspar.settings.data import DataOptions, LabelMap
from textspar.settings.model import GivenThresholds
from textspar.settings.training import TrainSettings
from textspar.training.corpus import Row
from textspar.training.defenses import registry
from textspar.training.defenses.base import Defense, Learner
from textspar.training.estimators import EstimatorLearner
from textspar.training.networks import NetworkLearner
from textspar.training.processes import ProcessGroup
from textspar.training.rows import Rows, read_keep, read_rows
from textspar.training.safeguards import SETTING_SHARE
from textspar.training.untrainable import UntrainableLearner

Defenses = str | Defense | Sequence[str | Defense] | None
FROM_VALIDATION = "validation"  # as a value of --thresholds
_RECIPE = 2  # rises whenever the same inputs would give another model
_OPENING = ("labels", "scores", "http", "device", "max_length", "trust_remote_code", "allow_pickle")


@dataclass(frozen=True, kw_only=True)
class HardeningJob:
    """All that decides what model comes out. Read its digest before training, which changes the learner."""

    name: str  # of the model that training starts from
    base: ModelDescription
    earlier: TrainingRecord  # of that model
    learner: Learner
    defenses: Sequence[Defense]
    scripts: Sequence[Path]  # the user's files that define defenses
    rows: Rows
    label_map: LabelMap
    only_label: str | None  # as given now, or when the starting model was hardened
    keep: Sequence[str]
    language: Language
    knows_language: bool  # False where English was only assumed
    settings: TrainSettings
    warnings: Sequence[Notice]

    @property
    def trains(self) -> bool:
        """A fitted filter keeps its weights, unless a defense or evasions call for training."""
        wanted = self.rows.evasions or any(defense.needs_training for defense in self.defenses)
        if self.only_label is not None and self.learner.fitted and not wanted:
            return False
        return bool(self.rows.training) and not self.learner.frozen

    @cached_property
    def guarded(self) -> int | None:
        if self.only_label is None:
            return None
        return label_names.find(self.only_label, self.learner.trainee.labels, "--only-label", self.classes)

    @cached_property
    def classes(self) -> dict[str, int]:
        """From the data's labels to the model's."""
        model = self.learner.trainee
        return label_names.match(classes_of(self.rows.all, self.rows.tables), model.labels, self.label_map, model.rule)

    def labelled(self, examples: Sequence[Example]) -> list[Row]:
        """With the model's classes."""
        rule = self.learner.trainee.rule
        return [Row(each.input, label_names.truth(each.label, self.classes, rule)) for each in examples]

    @property
    def thresholds(self) -> GivenThresholds:
        """How a multi-label model's are to be set; None keeps its operating point."""
        is_new = self.learner.trainee.rule.multi_label and not self.learner.fitted
        if is_new and self.settings.thresholds is None and self.settings.threshold is None:
            return FROM_VALIDATION
        return self.settings.thresholds

    def check_labels(self) -> None:
        """Refuse a label that is none of the model's, one that training would lose, and wrong thresholds."""
        self.labelled(self.rows.all)
        model, guarded = self.learner.trainee, self.guarded
        require(model.rule.multi_label or self.thresholds is None, "--thresholds is for a multi-label model.")
        if self.settings.threshold is not None:  # the rule refuses what it cannot do, here before training
            model.rule.with_threshold(self.settings.threshold, guarded, len(model.labels))
        if self.settings.at_false_positives is not None:
            model.rule.stopped(guarded, len(model.labels))
            self._require_honest_rows(self.settings.at_false_positives)
        if self.thresholds == FROM_VALIDATION:
            require(
                bool(self.rows.validation),
                "--thresholds validation needs labelled rows: give harden DATA or --validation.",
            )
        elif self.thresholds is not None:
            read_thresholds(self.thresholds, model.labels)
        if self.trains and model.rule.multi_label:
            missing = [name for at, name in enumerate(model.labels) if at not in self.classes.values()]
            require(not missing, f"The data does not name the label {', '.join(missing)}: training would unlearn it.")
        if self.trains and self.learner.network is None:
            present = {
                self.classes.get(name) for row in self.rows.training for name in label_sets.names_of(row.label or "")
            }
            missing = [name for at, name in enumerate(model.labels) if at not in present]
            require(
                not missing, f"No training row has the class {', '.join(missing)}: the refitted model would lose it."
            )

    def check_layers(self) -> None:
        """Refuse an inherited layer that this version does not know, or whose bars this job would make wrong."""
        scorers = [each for each in folder.saved_layers(self.name, self.base) if isinstance(each, ScoringLayer)]
        levels = (self.thresholds, self.settings.threshold, self.settings.at_false_positives)
        moves = self.trains or any(level is not None for level in levels)
        for layer in scorers if moves else ():
            require(
                any(defense.name == layer.kind for defense in self.defenses),
                f"The model's {layer.kind} was set for its present weights and threshold. "
                f"To set it again, give DATA and add --defense {layer.kind}.",
            )

    def _require_honest_rows(self, share: float) -> None:
        """Before hours of training. A scikit-learn model may be able to use its training rows too."""
        rows = self.labelled(self.rows.validation if self.learner.network else self.rows.all)
        honest = sum(self.guarded not in self.learner.trainee.rule.members(row.label) for row in rows)
        needed = math.ceil(rows_to_set(share) / SETTING_SHARE)
        require(
            honest >= needed,
            f"--at-false-positives {share:g} needs {needed:,} honest rows that are not trained on, to set the "
            f"threshold and try it, and has {honest:,}. Give more with --validation, or allow more false positives.",
        )

    def named_files(self) -> list[Path]:
        """Those that the settings and the defenses name."""
        vectors = [Path(self.settings.vectors)] if self.settings.vectors not in (None, "learned") else []
        named = [*vectors, *(path for defense in self.defenses for path in defense.named_files())]
        return [path for path in named if path.is_file()]

    @cached_property
    def digest(self) -> str:
        rows, model = self.rows, self.learner.trainee
        identity = {
            "recipe": _RECIPE,
            "model": self.learner.identity(),
            "labels": model.labels,
            "thresholds": [model.rule.stored(), self.thresholds],
            "base": [self.base.get("defenses", []), self.base.get("layers", [])],
            "rows": [*map(self.labelled, (rows.training, rows.validation, rows.evasions, rows.held_evasions))],
            "defenses": [[defense.name, _parameters(defense), _source(defense)] for defense in self.defenses],
            "files": file_digest(*self.scripts, *self.named_files()),
            "protocol": self.learner.protocol,
            "filter": [self.guarded, self.settings.threshold, self.settings.at_false_positives],
            "settings": [self.settings.seed, self.settings.as_trained, sorted(self.keep)],
            "language": [self.language.code, self.language is ENGLISH or bool(self.language.costs)],
        }
        return digest(json.dumps(identity, default=_plain))

    def undeclared(self) -> list[str]:
        """What the digest cannot cover."""
        unknown = [f"the parameters of {type(each).__name__}" for each in self.defenses if _parameters(each) is None]
        return unknown + self.learner.undeclared()


def _plain(value: object) -> object:
    """Paths and numpy's numbers are the values that they stand for."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} is not a plain value.")


def _parameters(defense: Defense) -> str | None:
    """None unless the defense declares them all as plain values."""
    with suppress(TypeError):
        if (parameters := defense.identity()) is not None:
            return json.dumps(parameters, default=_plain)
    return None


def _source(defense: Defense) -> str | None:
    """The code of a user's class, where Python has kept it."""
    with suppress(OSError, TypeError):
        if not type(defense).__module__.startswith("textspar."):
            return inspect.getsource(type(defense))
    return None


def _start(model: Any, allow_pickle: bool) -> tuple[str, ModelDescription, Any]:
    """The model's name, its description if `harden` wrote it, and the model itself unless it is a network's name."""
    if not isinstance(model, str | os.PathLike):
        return getattr(model, "__qualname__", type(model).__name__), {}, model
    name = os.fspath(model)
    if specs.user_file(name):
        return name, {}, specs.import_object(name)
    if name.endswith(estimator_files.PICKLES):
        return name, {}, estimator_files.unpickle(name, allow_pickle)
    if folder.holds_estimator(name):
        return name, folder.describe(name), folder.load_estimator(name, allow_pickle)
    if "://" in name or name.endswith((".toml", ".onnx", ".py")):
        return name, {}, name
    require(not os.path.isfile(name), f"{name} is a file, not a model. The model comes first, then the data.")
    return name, folder.describe(name), None


def _choose(named: Sequence[Defense], learner: Learner, has_data: bool, is_filter: bool) -> list[Defense]:
    """Copies, since training leaves its state on them. Where nothing can be trained, the default is its layers."""
    default = registry.ESTIMATOR_DEFAULT if learner.network is None else registry.DEFAULT
    chosen = copy.deepcopy(
        list(named) or registry.resolve(registry.FILTER_DEFAULT if is_filter and has_data else default)
    )
    if not named and (learner.frozen or not has_data):
        chosen = [defense for defense in chosen if not defense.needs_training]
    for defense in chosen:
        require(not (defense.needs_training and learner.frozen), f"{defense.name} needs training. {learner.frozen}")
    registry.check(chosen, learner.network)
    for defense in chosen:
        advice = " Without data, use mi4d:when=test." if defense.name == "mi4d" else ""
        require(has_data or not defense.needs_training, f"{defense.name} needs training, and so DATA.{advice}")
    return chosen


def plan(
    model: Any, data: Any, defenses: Defenses, settings: TrainSettings, options: DataOptions, group: ProcessGroup
) -> HardeningJob:
    """Everything is read and checked, and nothing is written."""
    named = [defenses] if isinstance(defenses, str | Defense) else defenses or ()
    built = registry.resolve(named)
    name, base, start = _start(model, settings.allow_pickle)
    keep, earlier = read_keep(settings.keep), training_record(name, base)
    rows = read_rows(data, settings, options, earlier)
    found = detection.find(settings.language, [row.input for row in rows.all], base.get("language"))
    label_map = options.get("label_map")
    learner: Learner
    if start is None:
        learner = NetworkLearner.open(name, base, rows, found.language, label_map, settings, group.device)
    elif estimator_files.is_estimator(start):
        learner = EstimatorLearner.open(start, name, base, rows, earlier.trained, settings)
    else:
        opening: Any = {key: getattr(settings, key) for key in _OPENING}
        learner = UntrainableLearner(start, opening, rows.validation[0].input if rows.validation else "some text")
    only_label = settings.only_label or base.get("only_label")
    chosen = _choose(built, learner, data is not None, only_label is not None)
    warnings: list[Notice] = []
    if keep and all(defense.needs_training for defense in chosen):
        warnings.append({"code": "keep-unused", "message": "--keep changed nothing: this run adds no layer."})
    if learner.frozen and rows.training:
        require(settings.evasions is None or only_label is not None, f"--evasions needs training. {learner.frozen}")
        warnings.append({"code": "frozen", "message": f"Only layers were added. {learner.frozen}"})
    scripts = (specs.user_file(str(each)) for each in named if not isinstance(each, Defense))
    job = HardeningJob(
        name=name,
        base=base,
        earlier=earlier,
        learner=learner,
        defenses=chosen,
        scripts=[path for path in scripts if path],
        rows=rows,
        label_map=label_map,
        only_label=only_label,
        keep=list(dict.fromkeys([*base.get("keep", ()), *keep])),
        language=found.language,
        knows_language=found.record["source"] != "assumed",
        settings=settings,
        warnings=warnings + found.warnings,
    )
    job.check_labels()
    job.check_layers()
    return job
