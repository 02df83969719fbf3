"""The keys of run.json and summary.json. Shares are fractions of 1, and each `_interval` is a 95% interval."""

from typing import Literal, NotRequired, TypedDict

from textspar.core.decision import StoredRule
from textspar.core.text import Input

Interval = list[float] | None
Json = dict[str, object]
Outcome = Literal["misclassified", "fooled", "error", "undecided", "held", "untested"]
VerdictKind = Literal["none", "easily-fooled", "often-fooled", "not-shown", "holds"]


class Notice(TypedDict):
    """A warning."""

    code: str
    message: str
    public: NotRequired[str]  # to post in its place, where the message could quote a row


class LanguageFound(TypedDict):
    """The language that a run treats its texts as, and how that was decided."""

    code: str
    name: str
    source: Literal["given", "detected", "model", "assumed", "earlier-run"]


class Accuracies(TypedDict):
    examples: int
    clean_accuracy: float | None
    clean_accuracy_interval: Interval
    accuracy_under_attack: float | None
    accuracy_under_attack_interval: Interval


class AttackFigures(Accuracies):
    success_rate: float | None
    success_rate_interval: Interval
    mean_queries: float | None
    mean_queries_interval: Interval
    mean_estimates: NotRequired[float | None]  # edits that were rated from the model's weights, and not asked about
    mean_estimates_interval: NotRequired[Interval]
    mean_queries_without_weights: NotRequired[float | None]  # had each of those been a query
    mean_queries_without_weights_interval: NotRequired[Interval]
    words_changed: float | None
    words_changed_interval: Interval
    words_added: NotRequired[float | None]  # as padding, in the mean success
    words_added_interval: NotRequired[Interval]
    characters_changed: float | None
    seconds: float
    curve: list[float]
    counts: dict[str, int]
    valid_share: NotRequired[float | None]
    valid_share_interval: NotRequired[Interval]
    found_without_layers: NotRequired[int]


class CurvePoint(TypedDict):
    """A filter at one threshold. The recalls come from the results, so run.json lacks them.

    Only the run's own threshold is `attacked`. At another, `recall_under_attack` is an estimate: the rows that held in
    the attacks, and that are caught as they are. A higher threshold can only do worse, and a lower one may do better.
    """

    threshold: float | None  # None where the model decides by a rule of its own
    false_positive_rate: float
    attacked: bool
    recall: NotRequired[float]
    recall_under_attack: NotRequired[float | None]


class Lengths(TypedDict):
    """The honest rows within a range of lengths."""

    fewest_words: int
    most_words: int
    rows: int
    false_positives: int


class Filter(TypedDict):
    """With --only-label: how the rows of the other classes fare."""

    label: str
    other_examples: int
    false_positive_rate: float | None
    false_positive_rate_interval: Interval
    other_rows: NotRequired[str]  # a digest of them
    false_positive_rows: NotRequired[list[int]]
    errors: NotRequired[int]
    threshold_rows: NotRequired[int]  # with --at-false-positives: further honest rows, on which the threshold was set
    curve: NotRequired[list[CurvePoint]]  # by rising false-positive rate
    by_length: NotRequired[list[Lengths]]
    evasion_rate: NotRequired[float | None]
    evasion_rate_interval: NotRequired[Interval]


class Evasion(TypedDict, total=False):
    """Of the rows that have a label: the share that lack it before or after an attack. Errors are left out."""

    evasion_rate: float | None
    evasion_rate_interval: Interval
    outcomes: dict[Outcome, int]


class Head(Evasion):
    """One label of a multi-label model. The other examples are unedited rows that do not have it."""

    threshold: float
    other_examples: int
    false_positive_rate: float | None
    false_positive_rate_interval: Interval


class MultiLabel(TypedDict):
    heads: dict[str, Head]  # those that the data has labels for
    any_label: Filter  # a false positive is a row that gets any label that it does not have
    all_labels: NotRequired[Evasion]  # a row evades when it is left with none of its labels


class UniversalPadding(TypedDict):
    """The one padding that worked on most rows. Its rate is over other rows than those that it was found on."""

    text: str
    side: Literal["before", "after"]
    found_on: list[int]
    examples: int
    success_rate: float | None
    success_rate_interval: Interval


class Flagging(TypedDict):
    """With a `flag` layer. A row is right or flagged unless an attack found a text that is wrong and unflagged."""

    honest_examples: int
    honest_flag_rate: float | None
    honest_flag_rate_interval: Interval
    right_or_flagged: NotRequired[float | None]  # under every attack
    right_or_flagged_interval: NotRequired[Interval]
    attacks: NotRequired[dict[str, float | None]]  # the same, under each


class Replayed(TypedDict):
    accuracy: float | None
    accuracy_interval: Interval


class Transfer(TypedDict):
    run: str
    examples: int
    clean_accuracy: float | None
    clean_accuracy_interval: Interval
    attacks: dict[str, Replayed]


class Gate(TypedDict):
    """One condition that a run had to meet."""

    name: str
    passed: bool
    message: str


class Invocation(TypedDict):
    """How the audit was asked for, so that advice can give commands."""

    kind: Literal["network", "estimator", "other"]  # of the model
    layers: list[str]  # in front of it
    defenses: NotRequired[list[str]]  # that `harden` gave it
    model: str | None  # None for one that a command line cannot name, and so for the data
    data: str | None
    flags: dict[str, list[str]] | None  # the words for each setting; None if a command line cannot say them all
    out: str | None


class Remedy(TypedDict):
    """A layer, tried on texts that were found without it. That is a hint, and never robustness."""

    layer: str
    evasions: int
    caught: int
    honest: int  # unedited rows that are right without the layer
    spoiled: int  # of those, wrong with it


class Proven(TypedDict):
    """Of the attacked rows, the share that no edits of an attack can overturn. The search gives the other bound."""

    attack: str
    accuracy: float | None
    accuracy_interval: Interval
    too_many_readings: int  # rows, which count as not proven


class Measured(TypedDict, total=False):
    """What a run measures beside its attacks. Each key comes from one `Measurement`."""

    filter: Filter
    multi_label: MultiLabel
    answers_vary: bool  # where all rows are of one class: whether any other text got another
    flag: Flagging
    universal_padding: UniversalPadding
    transfer: Transfer
    remedy: Remedy
    proven: Proven


class About(Measured):
    """All that is stored of a run but its results."""

    model: str
    data: str
    labels: list[str]
    seed: int
    queries: int | None
    target: str | None
    threshold: float | None
    settings: Json
    suite_version: int
    version: str
    backend: str
    notes: list[str]
    resources: dict[str, dict[str, str]]
    language: NotRequired[LanguageFound]  # English, if it is missing
    revisions: NotRequired[dict[str, str | None]]  # of the helper models
    attack_identities: NotRequired[Json]
    attack_kinds: NotRequired[dict[str, str | None]]
    data_rows: NotRequired[int]  # how many the file had
    data_classes: NotRequired[dict[str, int]]
    spending: NotRequired[dict[str, int | None]]  # `calls` and `limit`, added at the end if calls were counted
    gates: NotRequired[list[Gate]]  # added at the end, if any was set
    invocation: NotRequired[Invocation]


def language_of(about: About) -> str:
    return about["language"]["code"] if "language" in about else "en"


def honest_rows(about: Measured) -> Filter | None:
    """How the rows fare that were scored for false positives, if the run has such rows."""
    return about["multi_label"]["any_label"] if "multi_label" in about else about.get("filter")


class Identity(TypedDict):
    """A run resumes only where all of these are the same."""

    model: object
    data: str
    attacks: Json
    seed: int
    settings: object


class Run(TypedDict):
    """run.json"""

    format: int
    identity: Identity
    probe: list[list[float]]  # the model's probabilities for a few rows
    edited_probe: NotRequired[list[list[float] | None]]  # its log-probabilities for edited copies of a few
    rows: int
    about: About
    warnings: list[Notice]
    seconds: dict[str, float]
    usage: dict[str, dict[str, float]]
    false_positives: NotRequired[list[tuple[int, Input]]]  # honest users' texts, so no summary holds them
    reasons: NotRequired[list[tuple[int, str]]]  # why a `backstop` layer blocks those of them that it does
    rule: NotRequired[StoredRule]  # by which the model decided


class ClassVerdict(TypedDict):
    """What a run shows about one class, or one label of a multi-label model."""

    label: str
    kind: VerdictKind
    rows: int
    right: int  # before any edit
    fooled: int
    held: int  # where no attack ran, the rows that are right
    held_share: float | None  # of `rows`
    held_share_interval: Interval
    enough_rows: bool  # for it to count toward the run's verdict and gates


class RunVerdict(TypedDict):
    kind: VerdictKind
    headline: str  # the first sentence of `text`, without its full stop
    text: str
    gate_accuracy: float | None  # the share of rows shown to hold
    doubt: str | None  # why the run can pass no gate at all
    classes: list[ClassVerdict]  # the weakest first, and those with too few rows last
    weakest: ClassVerdict | None  # where there are several


class Figures(About, Accuracies):
    format: int
    seconds: float
    attacks: dict[str, AttackFigures]
    curve: list[float]
    classes: dict[str, Accuracies]
    outcomes: dict[Outcome, int]  # of rows, each by its worst result
    partial: bool
    usage: dict[str, dict[str, float]]


class Summary(Figures):
    """summary.json"""

    gate_accuracy: float | None
    verdict: RunVerdict
    warnings: list[Notice]
