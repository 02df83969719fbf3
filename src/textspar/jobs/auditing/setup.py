"""An audit's settings, and from them the model, the rows and the attacker."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from textspar.attacks.attacker import Attacker
from textspar.attacks.base import Attack
from textspar.attacks.trial import NO_PADDING, Context, Harmless
from textspar.core.decision import DecisionRule
from textspar.core.errors import unknown
from textspar.core.specs import patterns
from textspar.core.text import Input, fields_of, graphemes
from textspar.data import labels
from textspar.data.examples import Data
from textspar.data.tables import name_key
from textspar.engine import scheduler
from textspar.engine.account import Account
from textspar.engine.helpers import Helpers
from textspar.engine.victim import Victim
from textspar.jobs.load import opened
from textspar.lexicon import languages
from textspar.models.defended import Defended
from textspar.records.result import Result
from textspar.settings.audit import AuditSettings
from textspar.settings.data import LabelMap
from textspar.settings.model import ModelOptions

HONEST_ROWS = 2000  # that are scored for false positives, unless a gate needs more
_CHARACTERS_IN_FLIGHT = 1 << 16
_SMALL_ROUND = 1 << 15  # characters. Layers read each text by itself, so larger batches only make rows end late


class AuditRow(NamedTuple):
    number: int
    input: Input
    label: int  # its truth, which the model's rule reads


def numbered(rows: Iterable[AuditRow]) -> list[tuple[int, Input]]:
    """As `Victim.decisions` takes them."""
    return [(row.number, row.input) for row in rows]


def field_index(data: Data, edit: str | None) -> int:
    names = [name_key(name) for name in data.fields]
    if edit is not None and name_key(edit) not in names:
        raise unknown("column for --edit", edit, data.fields)
    return len(names) - 1 if edit is None else names.index(name_key(edit))


def alphabet(inputs: Sequence[Input]) -> str:
    symbols = {symbol for value in inputs for text in fields_of(value) for symbol in graphemes(text)}
    return "".join(sorted(symbol for symbol in symbols if len(symbol) == 1 and symbol.isprintable()))


@dataclass
class Setup:
    """Enough to make the same attacker in another process."""

    model: Any
    options: ModelOptions
    settings: AuditSettings
    probes: list[Input]
    field: int = -1
    alphabet: str = ""
    classes: Sequence[str] = ()  # the data's
    label_map: LabelMap = None
    in_flight: int = scheduler.IN_FLIGHT
    rule: DecisionRule | None = None  # once it has been set on rows
    harmless: Harmless = NO_PADDING
    padding_is_ranked: bool = True  # False where --total-queries could not pay for that

    def __post_init__(self) -> None:
        self.patterns = patterns(self.settings.protect, "--protect")
        self.language = languages.get(self.settings.language or "en")

    def label_index(self, name: str, model: Defended, flag: str) -> int:
        """The place of a label among the model's scores, by the data's name for it or else by the model's."""
        matched = labels.match(self.classes, model.labels, self.label_map, model.rule)
        return labels.find(name, model.labels, flag, matched)

    def victim(self, model: Defended | None = None, account: Account | None = None) -> Victim:
        model = model or opened(self.model, self.options, self.language.code)
        return Victim(model, account).examine(self.probes)

    def attacker(self, victim: Victim | None = None) -> Attacker:
        victim, settings = victim or self.victim(), self.settings
        without_layers = victim.without_layers()
        if without_layers:
            without_layers.examine(self.probes)
        rule = self.rule or self._rule(victim.model)
        for each in filter(None, (victim, without_layers)):
            each.decide_by(rule)
        helpers = Helpers(self.options.get("device"), self.options.get("precision") != "exact")
        target = None if settings.target is None else self.label_index(settings.target, victim.model, "--target")
        context = Context(helpers, self.patterns, self.alphabet, self.harmless, language=self.language)
        return Attacker(
            victim, context, settings.seed, settings.queries, target, self.field, settings.validate, without_layers
        )

    def _rule(self, model: Defended) -> DecisionRule:
        """The model's own, or that which --threshold and --only-label make of it."""
        name, level = self.settings.only_label, self.settings.threshold
        only = None if name is None else self.label_index(name, model, "--only-label")
        rule = model.rule if level is None else model.rule.with_threshold(level, only, len(model.labels))
        return rule if only is None else rule.narrowed(only)

    def results(
        self, attacker: Attacker, attack: Attack, rows: Sequence[AuditRow], until: Callable[[], bool] = bool
    ) -> Iterator[Result]:
        # A search's memory grows with its text.
        fitting = _CHARACTERS_IN_FLIGHT * len(rows) // sum(len(str(row.input)) for row in rows)
        is_slow = attacker.victim.has_layers and not attacker.victim.model.server
        return scheduler.run(
            (attacker(attack, *row) for row in rows),
            min(self.in_flight, max(fitting, 4)),
            _SMALL_ROUND if is_slow else scheduler.ROUND,
            until,
        )
