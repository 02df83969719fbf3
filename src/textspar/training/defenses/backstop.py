"""Fits the backstop beside the owner's model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import sqrt
from statistics import fmean, median
from typing import Annotated

import numpy as np

from textspar.core.errors import require
from textspar.core.operating_point import level_for
from textspar.core.seeding import rng_for
from textspar.core.text import ROUGH_WORD, fields_of
from textspar.layers.backstop.layer import Backstop, in_the_open, worst_of
from textspar.layers.backstop.words import strangeness
from textspar.layers.base import ScoringLayer
from textspar.layers.pipeline import Pipeline
from textspar.layers.registry import in_order
from textspar.layers.restore import Restorer
from textspar.layers.restore.reader import Reader
from textspar.settings.declaration import SHARE
from textspar.training import passages
from textspar.training.corpus import Row
from textspar.training.defenses.base import Defense, Training
from textspar.training.defenses.restore import Restore
from textspar.training.sharing import ByClass, shared_bars

_FEWEST_ROWS = 20  # of the guarded class, and of the others
_CALM_IN_ALL, _MOST_CALM = 3.5, 0.25  # log-odds that all the words of a short guilty text take away, and one word
_SHORT = 30  # words
_NEVER_ODD = 46.0  # a strangeness that names, codes and other scripts reach, whether or not the owner's rows have any
_ODD_ROWS = 0.005  # the share of honest rows that may have an odd word
_TEACHER = 0.9


@dataclass
class BackstopDefense(Defense):
    """Put a small scorer beside a filter, which padding and disguises cannot easily calm. Needs --only-label."""

    name = "backstop"
    spends_false_positives = True
    calm: Annotated[float, SHARE] | None = None  # the most log-odds that a word takes away; less for long texts
    teacher: Annotated[float, SHARE] | None = None  # the discount on rows that the model gets wrong; 0.9 for a network

    @property
    def needs_training(self) -> bool:
        return False

    def prepare(self, run: Training) -> None:
        require(run.guarded is not None, "backstop guards one class. Name it with --only-label.")
        count = sum(_guilty(run, run.rows))
        require(
            min(count, len(run.rows) - count) >= _FEWEST_ROWS,
            f"backstop learns from DATA, and needs {_FEWEST_ROWS} rows that have the class of --only-label and as many "
            f"that do not. There are {count} and {len(run.rows) - count}.",
        )
        run.layers = [layer for layer in run.layers if not isinstance(layer, ScoringLayer)]

    def finish(self, run: Training) -> None:
        assert run.guarded is not None
        rows, own = run.unseen()
        guilty, log_odds = own.truth[:, run.guarded], own.log_odds[:, run.guarded]
        require(
            0 < guilty.sum() < len(guilty),
            f"backstop sets its bars on held-out rows, some that are {run.labels[run.guarded]} and some that are not. "
            "Give more DATA, or such rows with --validation.",
        )
        rate = float(own.given[~guilty, run.guarded].mean()) if run.false_positives is None else run.false_positives
        alone = level_for(log_odds[~guilty], round(rate * (~guilty).sum()))
        layer, scores = self._fitted(run, run.guarded, alone)
        backstop = ByClass.of(list(scores.values()), _guilty(run, list(scores)))
        held_out = ByClass.of([scores[row] for row in rows], guilty), ByClass.of(log_odds, guilty)
        layer.bar, layer.model_bar = shared_bars(backstop, *held_out, rate)
        run.layers = in_order([*run.layers, layer])

    def _fitted(self, run: Training, label: int, model_bar: float) -> tuple[Backstop, dict[Row, float]]:
        """The layer without its bars; and the score of each row, by weights that were not fitted on it."""
        restorer = next((layer for layer in run.layers if isinstance(layer, Restorer)), None) or Restore().layer(run)
        rows = [*run.rows, *run.evasions]
        texts = [in_the_open("\n".join(fields_of(row.input))) for row in rows]
        guilty = np.array(_guilty(run, rows))
        folds = np.array([rng_for(run.seed, "backstop", text).randrange(passages.FOLDS) for text in texts])
        counts = np.append(self._counts(run, label, model_bar), np.ones(len(run.evasions)))
        usual = _usual([text for text, is_guilty in zip(texts, guilty, strict=True) if not is_guilty], restorer.reader)
        names = passages.features_of(texts[: len(run.rows)], run.language)
        lengths = [len(ROUGH_WORD.findall(text)) for text, is_guilty in zip(texts, guilty, strict=True) if is_guilty]
        calm = _calm_for(max(median(lengths), 1)) if self.calm is None else self.calm
        examples = passages.Examples(texts, guilty, counts, folds)
        by_fold, words = passages.fit(examples, names, restorer.reader, usual, calm)

        weights = {name: round(fmean(each.get(name, 0) for each in by_fold), 3) for name in names}
        kept = {name: weight for name, weight in weights.items() if weight >= 0.02}
        layer = Backstop(label, 0.0, run.rule.cut(label, len(run.labels)), kept, calm, 0.0, usual, asdict(restorer))
        unseen_by = dict.fromkeys(run.validation, kept) | {
            row: by_fold[at] for row, at in zip(run.rows, folds, strict=False)
        }
        read = Pipeline(run.layers).read
        return layer, {
            row: worst_of(words, own, calm, row.input, read(row.input)).score for row, own in unseen_by.items()
        }

    def _counts(self, run: Training, label: int, model_bar: float) -> np.ndarray:
        """How much each row counts. One that the model gets wrong counts less, so that the backstop learns to agree.

        An honest text that both block is one false positive, so the more they agree, the lower both bars can be.
        """
        share = self.teacher
        if share is None:
            share = 0.0 if run.network is None else _TEACHER
        if not share:
            return np.ones(len(run.rows))
        blocked = run.predict(run.rows).log_odds[:, label] > model_bar
        return np.where(blocked == _guilty(run, run.rows), 1.0, 1 - share)


def _guilty(run: Training, rows: Sequence[Row]) -> list[bool]:
    return [run.guarded in run.rule.members(row.label) for row in rows]


def _calm_for(words: float) -> float:
    """For guilty texts of this usual length. A long one has its evidence far apart, and room for many woven words."""
    return round(min(_CALM_IN_ALL / words * sqrt(min(_SHORT / words, 1)), _MOST_CALM), 4)


def _usual(honest: Sequence[str], reader: Reader) -> float:
    """The strangeness that only a few honest texts have a word beyond."""
    sample = honest[:: len(honest) // 4000 + 1]
    of_word = {word: strangeness(word, reader) for word in {word for text in sample for word in text.split()}}
    highest = [max(map(of_word.__getitem__, text.split()), default=0.0) for text in sample]
    return round(max(float(np.quantile(highest, 1 - _ODD_ROWS)), _NEVER_ODD), 2)
