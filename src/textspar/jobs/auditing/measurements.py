"""What an audit measures beside its attacks. To add a figure, add a `Measurement` here and its key to `Measured`."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from textspar.attacks.proof import Prover, first_reader, obstacle
from textspar.core import progress
from textspar.core.errors import ModelError, TextsparError, require
from textspar.core.seeding import digest
from textspar.core.text import ROUGH_WORD, fields_of
from textspar.data.examples import sample
from textspar.engine.victim import Victim
from textspar.jobs.auditing import padding
from textspar.jobs.auditing.job import Job
from textspar.jobs.auditing.plan import AuditPlan
from textspar.jobs.auditing.setup import HONEST_ROWS, AuditRow, numbered
from textspar.jobs.load import load
from textspar.layers.stable import Stable
from textspar.models.defended import Defended
from textspar.records.result import Result
from textspar.records.run import (
    CurvePoint,
    Filter,
    Flagging,
    Head,
    Lengths,
    Measured,
    MultiLabel,
    Proven,
    Remedy,
    Replayed,
    Transfer,
)
from textspar.records.run_folder import Log
from textspar.reports.attack_labels import may_be_misspelt
from textspar.reports.stats import Share, record

_CURVE_RATES = (0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3)
_LAST_DIGIT = 1e-4
_MOST_READINGS = 1000  # of one row, so that the proof costs about as much as a search
_REMEDY = "restore"
_REMEDY_TEXTS = 300  # at most: of the evasions, and again of the honest rows
_UNLIKE = (
    "ok", "Thanks, see you tomorrow.", "A wonderful, lovely, great film.", "This was awful, dull and bad.",
    "WIN a free prize! Call now to claim your cash.", "You stupid idiot, I hate you.", "Shares fell 4% on Tuesday.",
    "The home side won the match 3-1.",
)  # fmt: skip


class Measurement(ABC):
    """It gives no record, and costs nothing, in a run to which it does not apply."""

    @abstractmethod
    def cost(self, job: Job, model: Defended) -> int | None:
        """The most texts that it asks a steady model about, if that is paid for; None if there is no telling."""

    @abstractmethod
    def run(self, plan: AuditPlan, so_far: Measured) -> Measured:
        """Its record. `so_far` holds those of the measurements before it."""


class FalsePositives(Measurement):
    """How often an unedited row gets a class that a filter stops, or a label that the row does not have."""

    def cost(self, job: Job, model: Defended) -> int:
        if job.settings.only_label is None and not model.rule.multi_label:
            return 0
        return job.most_honest_rows() if job.table.classes else len(job.table.examples)

    def run(self, plan: AuditPlan, so_far: Measured) -> Measured:
        victim, classes = plan.victim, plan.stopped_classes
        if not classes:
            return {}
        rows = self._rows(plan)
        verdicts = victim.verdicts(plan.job.settings.seed, numbered(rows))
        answers = [None if each is None else each.predicted for each in verdicts]
        if victim.rule.multi_label:
            heads = {victim.labels[label]: self._head(plan, rows, answers, label) for label in classes}
            return {
                "multi_label": MultiLabel(heads=heads, any_label=self._counted(plan, rows, answers, classes, "any"))
            }
        whole = self._counted(plan, rows, answers, classes, victim.labels[classes[0]])
        if whole["other_examples"]:
            answered = [row for row, each in zip(rows, verdicts, strict=True) if each]
            whole["by_length"] = _by_length(answered, set(whole["false_positive_rows"]))
            whole["curve"] = _curve([each.confidence(classes[0]) for each in verdicts if each], whole, plan.threshold())
        return {"filter": whole}

    def _head(self, plan: AuditPlan, rows: Sequence[AuditRow], answers: Sequence[int | None], label: int) -> Head:
        found = self._counted(plan, rows, answers, [label], plan.victim.labels[label])
        share = Share(len(found["false_positive_rows"]), found["other_examples"])
        return record(Head, threshold=plan.thresholds()[label], other_examples=share.total, false_positive_rate=share)

    def _rows(self, plan: AuditPlan) -> list[AuditRow]:
        if not plan.job.table.classes:
            return []
        rows = plan.affordable(plan.honest)
        if len(rows) < len(plan.honest):
            plan.job.table.warn(
                "few-other-rows",
                f"Within --total-queries, false positives are counted on {len(rows)} of {len(plan.honest)} other rows.",
            )
        return rows

    def _counted(
        self, plan: AuditPlan, rows: Sequence[AuditRow], answers: Sequence[int | None], classes: list[int], name: str
    ) -> Filter:
        """Over the rows that lack any of these classes."""
        members, honest, stopped = plan.victim.rule.members, [], {}
        for row, answer in zip(rows, answers, strict=True):
            lacking = set(classes).difference(members(row.label))
            if lacking:
                honest.append(row)
            if lacking and answer is not None:
                stopped[row.number] = not lacking.isdisjoint(members(answer))
        found = record(
            Filter,
            label=name,
            other_examples=len(stopped),
            false_positive_rate=Share.of(stopped.values()),
            other_rows=digest(numbered(honest)),
            false_positive_rows=[number for number in stopped if stopped[number]],
            errors=len(honest) - len(stopped),
        )
        if plan.threshold_rows:
            found["threshold_rows"] = plan.threshold_rows
        return found


def _by_length(rows: Sequence[AuditRow], stopped: set[int]) -> list[Lengths]:
    """In quarters, from the shortest texts to the longest. Texts of one length stay together."""
    words = {row.number: sum(len(ROUGH_WORD.findall(text)) for text in fields_of(row.input)) for row in rows}
    ranked, groups = sorted(words.values()), defaultdict(list)
    for number, count in words.items():
        groups[4 * bisect_left(ranked, count) // len(ranked)].append(number)
    return [
        Lengths(
            fewest_words=min(words[number] for number in numbers),
            most_words=max(words[number] for number in numbers),
            rows=len(numbers),
            false_positives=len(stopped.intersection(numbers)),
        )
        for _, numbers in sorted(groups.items())
    ]


def _curve(probabilities: Sequence[float], own: Filter, threshold: float | None) -> list[CurvePoint]:
    """The run's own point, and the lowest threshold for each of some rates. Probabilities are rounded as in results."""
    ranked = sorted(probabilities, reverse=True)
    levels = {round(ranked[int(rate * len(ranked))] + _LAST_DIGIT, 4) for rate in _CURVE_RATES}
    points = [CurvePoint(threshold=threshold, false_positive_rate=own["false_positive_rate"] or 0.0, attacked=True)]
    for level in sorted(levels, reverse=True):
        rate = sum(each >= level for each in ranked) / len(ranked)
        if level <= 1 and rate != points[0]["false_positive_rate"]:
            points.append(CurvePoint(threshold=level, false_positive_rate=rate, attacked=False))
    return sorted(points, key=lambda point: point["false_positive_rate"])


class OtherAnswers(Measurement):
    """Where all the rows are of one class: whether any of some very unlike texts gets another."""

    def cost(self, job: Job, model: Defended) -> int:
        return len(_UNLIKE)

    def run(self, plan: AuditPlan, so_far: Measured) -> Measured:
        classes = {row.label for row in plan.rows}
        has_honest_rows = "filter" in so_far and so_far["filter"]["other_examples"]
        if len(classes) > 1 or has_honest_rows or "multi_label" in so_far:
            return {}
        texts = [text if isinstance(plan.rows[0].input, str) else (text, _UNLIKE[0]) for text in _UNLIKE]
        answers = plan.victim.decisions(plan.job.settings.seed, list(enumerate(texts)))
        return {"answers_vary": bool(set(answers) - {None, *classes})}


class FlagRate(Measurement):
    """How often a model that flags texts marks an unedited one: with --only-label, one of the other classes."""

    def cost(self, job: Job, model: Defended) -> int:
        return job.most_honest_rows() if model.inner.flags else 0

    def run(self, plan: AuditPlan, so_far: Measured) -> Measured:
        if not plan.victim.model.flags:
            return {}
        unedited = sample(plan.job.table.examples, HONEST_ROWS, False, plan.job.settings.seed)
        share = Share.of(plan.victim.flagged([row.input for row in plan.honest] or [each.input for each in unedited]))
        return {"flag": record(Flagging, honest_examples=share.total, honest_flag_rate=share)}


class OnePadding(Measurement):
    """The one padding that works on most rows. Choosing the attack's harmless text is its first step."""

    def cost(self, job: Job, model: Defended) -> int:
        return padding.most_calls(job.most_attacked_rows()) if job.pads else 0

    def run(self, plan: AuditPlan, so_far: Measured) -> Measured:
        if not plan.job.pads:
            return {}
        padding.supply(plan)
        if plan.spare(plan.job.settings.total_queries) < padding.most_calls(len(plan.rows)):
            return {}
        found = padding.universal(plan.attacker, plan.rows)
        return {"universal_padding": found} if found else {}


class Replay(Measurement):
    """Accuracy on another run's adversarial texts, and on the original where it found none."""

    def cost(self, job: Job, model: Defended) -> int | None:
        return 0 if job.settings.replay is None else None

    def run(self, plan: AuditPlan, so_far: Measured) -> Measured:
        if plan.replayed is None:
            return {}
        victim, settings = plan.victim, plan.job.settings
        truths = {(row.number, row.input): set(victim.rule.members(row.label)) for row in plan.rows}
        shared = [each for each in plan.replayed.results if (each.row, each.original) in truths]
        require(
            bool(shared),
            f"The run {settings.replay} has none of these rows, so its examples cannot be replayed on them.",
        )

        def rightly_given(results: Sequence[Result], edited: bool) -> list[set[int]]:
            texts = [(each.row, each.adversarial if edited and each.adversarial else each.original) for each in results]
            return [
                truths[each.row, each.original].intersection(() if answer is None else victim.rule.members(answer))
                for each, answer in zip(results, victim.decisions(settings.seed, texts), strict=True)
            ]

        once = {each.row: each for each in shared}
        before = dict(zip(once, rightly_given(list(once.values()), edited=False), strict=True))

        def stays_right(row: int, now: set[int]) -> bool:
            """Of several labels, the text must keep all that the original rightly gets."""
            return bool(before[row]) and before[row] <= now if victim.rule.multi_label else bool(now)

        attacks = {}
        for attack in plan.replayed.summary["attacks"]:
            own = [each for each in shared if each.attack == attack]
            share = Share.of(map(stays_right, [each.row for each in own], rightly_given(own, edited=True)))
            attacks[attack] = record(Replayed, accuracy=share)
        clean = Share.of(map(bool, before.values()))
        return {
            "transfer": record(
                Transfer, run=str(settings.replay), examples=clean.total, clean_accuracy=clean, attacks=attacks
            )
        }


class ProvenUnderTypos(Measurement):
    """Behind `stable`, the share of the attacked rows that no typos can overturn."""

    def cost(self, job: Job, model: Defended) -> int:
        return 0  # it never asks a model that is paid for

    def run(self, plan: AuditPlan, so_far: Measured) -> Measured:
        job, victim, chosen = plan.job, plan.victim, plan.job.attacks.get("typos")
        if chosen is None or victim.account or not isinstance(first_reader(victim.model), Stable):
            return {}
        if obstacle(victim, chosen.attack):
            return {}
        prover, endings = Prover(victim, chosen.attack, _MOST_READINGS), []
        with progress.bar("proof", len(plan.rows), show=job.settings.progress) as advance:
            for row in plan.rows:
                with suppress(ModelError):  # the row is not proven, and the attacks will report the error
                    text = job.setup.language.text(row.input, job.setup.field)
                    endings.append(prover.prove(text, row.label, all_or_nothing=True).ending)
                advance()
        share, unsettled = Share(endings.count("proven"), len(plan.rows)), endings.count("too-many-readings")
        return {"proven": record(Proven, attack="typos", accuracy=share, too_many_readings=unsettled)}


class TriedRemedy(Measurement):
    """How the model answers the run's misspelt evasions, and honest rows, with `restore` in front of it.

    Args:
        log: The run, once its attacks have ended.
    """

    def __init__(self, log: Log) -> None:
        self.about, self.results = log.run["about"], log.results

    def cost(self, job: Job, model: Defended) -> int:
        return 0  # it never asks a model that is paid for

    def run(self, plan: AuditPlan, so_far: Measured) -> Measured:
        job, victim, results = plan.job, plan.victim, self.results
        is_costly = victim.account or victim.random or job.settings.queries is not None
        if is_costly or victim.rule.sigmoids or _REMEDY in plan.layers():
            return {}
        truths = {row.number: row.label for row in plan.rows}
        misspelt = [each for each in results if each.status == "fooled" and may_be_misspelt(self.about, each)]
        evasions = [AuditRow(each.row, each.adversarial, truths[each.row]) for each in misspelt if each.adversarial]
        if not evasions:
            return {}

        def some(rows: Sequence[AuditRow]) -> list[AuditRow]:
            return sample(sorted(set(rows)), _REMEDY_TEXTS, False, job.settings.seed)

        def right(model: Victim, rows: Sequence[AuditRow]) -> list[AuditRow]:
            answers = model.decisions(job.settings.seed, numbered(rows))
            return [row for row, answer in zip(rows, answers, strict=True) if answer == row.label]

        evasions = some(evasions)
        try:
            behind = Victim(load(victim.model, layers=[_REMEDY], language=job.setup.language.code))
            honest = right(victim, some([*plan.rows, *(plan.honest if job.table.classes else ())]))
            caught, spoiled = len(right(behind, evasions)), len(honest) - len(right(behind, honest))
        except TextsparError:  # the audit's own results are complete, and advice is no reason to lose them
            return {}
        return {
            "remedy": Remedy(layer=_REMEDY, evasions=len(evasions), caught=caught, honest=len(honest), spoiled=spoiled)
        }


BEFORE_ATTACKS = (FalsePositives(), OtherAnswers(), FlagRate(), OnePadding(), Replay(), ProvenUnderTypos())


def measure(plan: AuditPlan, measurements: Sequence[Measurement]) -> Measured:
    """Run each in turn, and gather their records."""
    measured: Measured = {}
    for each in measurements:
        measured.update(each.run(plan, measured))
    return measured
