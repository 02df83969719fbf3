"""The commands that measure a model, and `list`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import textspar
from textspar.cli.command import Attacks, Data, Json, Model, command, print_json, show
from textspar.core.errors import require
from textspar.core.files import write_atomically
from textspar.core.text import fields_of
from textspar.settings.audit import AttackSettings, AuditSettings, GateSettings
from textspar.settings.data import DataOptions
from textspar.settings.model import ModelOptions
from textspar.settings.others import CertifySettings, PredictSettings, ScanSettings, StudySettings

if TYPE_CHECKING:
    from textspar.jobs.predict import Prediction


def _typed(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


@command(
    "audit",
    AuditSettings,
    GateSettings,
    DataOptions,
    ModelOptions,
    example="models/spam test.csv --only-label spam --out runs/first",
)
def audit(
    context: typer.Context,
    model: Model,
    data: Data,
    attacks: Attacks = None,
    as_json: Json = False,
    log_to_csv: Annotated[Path | None, Option(help="Also write the results with TextAttack's columns.")] = None,
    **options: Any,
) -> None:
    """Attack a model on a data file, and report how its accuracy holds."""
    from textspar.reports import exports, terminal

    # A baseline fills in what was left out, so a flag's default must not pass for the user's choice.
    given = {name: value for name, value in options.items() if _typed(context, name)}
    if log_to_csv:
        exports.require_replaceable(log_to_csv, exports.LOG_START)
    result, out = textspar.audit(model, data, attacks, **given), options["out"]
    if as_json:
        print_json(result.summary)
    else:
        show(terminal.render(result.document()))
        if out:
            show(terminal.plain(f"\nReport: {out / 'report.html'}"))
    if log_to_csv:
        exports.require_replaceable(log_to_csv, exports.LOG_START)  # it may be a file of the run folder
        write_atomically(log_to_csv, exports.textattack_csv(result))
    gates = result.summary.get("gates", [])
    for gate in gates:
        word, style = ("passed", "green") if gate["passed"] else ("failed", "red")
        show(terminal.plain(f"Gate {word}: {gate['name']}. {gate['message']}", style), stderr=True)
    if gates and not result.passed:
        raise typer.Exit(1)
    raise typer.Exit(3 if result.errors else 0)


@command("attack", AttackSettings, ModelOptions, example='models/spam "Claim your prize" --attack typos')
def attack(
    model: Model,
    text: Annotated[list[str], Argument(metavar="TEXT", help="One text, or two for a pair.")],
    attacks: Attacks = None,
    label: Annotated[str | None, Option(help="The text's true class. Default: the model's prediction.")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Attack one text."""
    from textspar.attacks.choice import choose
    from textspar.attacks.languages import lacking
    from textspar.jobs.load import language_for
    from textspar.reports import terminal, wording

    require(len(text) <= 2, "Put the text in quotes: attack takes one text, or two for a pair.")
    result = textspar.attack(model, text[0] if len(text) == 1 else tuple(text), attacks, label=label, **options)
    found = language_for(model, options.get("language"), [result.original])
    if found.language.code != "en":
        chosen = choose(attacks or "standard", language=found.language)
        missing = [f"{name} did not run. {why}" for name, each in chosen.items() if (why := lacking(each.attack))]
        show(*map(terminal.plain, [wording.language(found.record), *missing]), stderr=True)
    if as_json:
        print_json(vars(result))
    else:
        show(terminal.example_view(result))
    raise typer.Exit(3 if result.status == "error" else 0)


def _predicted(row: "Prediction") -> str:
    from textspar.core.decision import written

    shown = "error" if row["predicted"] is None else written(row["predicted"])
    return f"{shown} (flagged)" if row["flagged"] else shown


def _probability(row: "Prediction") -> str:
    """Of the predicted class, which under a threshold need not be the likeliest."""
    answer = row["predicted"]
    if answer is None:
        return row["error"]
    names = [answer] if isinstance(answer, str) else answer
    return ", ".join(f"{row['probabilities'][name]:.3f}" for name in names)


def _text(row: "Prediction") -> str:
    text = " ‖ ".join(fields_of(row["text"]))
    return f"{text}\n({row['reason']})" if "reason" in row else text


@command("predict", PredictSettings, DataOptions, ModelOptions, example="models/spam messages.csv --json")
def predict(model: Model, data: Data, as_json: Json = False, **options: Any) -> None:
    """Classify each row of a data file."""
    from textspar.jobs.predict import predictions
    from textspar.reports import terminal

    rows, warnings = predictions(model, data, options)
    show(*terminal.warnings_view(warnings), stderr=True)
    if as_json:
        print_json(rows)
    elif options["out"]:
        show(terminal.plain(f"Wrote {len(rows):,} rows to {options['out']}."))
    else:
        cells = ([_predicted(row), _probability(row), _text(row)] for row in rows)
        show(terminal.table(["predicted", "probability", "text"], cells))
    raise typer.Exit(3 if any("error" in row for row in rows) else 0)


@command(
    "scan", ScanSettings, DataOptions, ModelOptions, example="models/spam week.csv --only-label spam --out review.xlsx"
)
def scan(
    model: Model,
    data: Data,
    only_label: Annotated[str, Option(metavar="LABEL", help="The class that the model blocks.")],
    out: Annotated[Path, Option(help="The sheet to review: .xlsx, .csv or .jsonl. The same command resumes.")],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find the messages that got past a filter by a trick, in traffic without labels."""
    from textspar.reports import terminal

    result = textspar.scan(model, data, only_label=only_label, out=out, **options)
    if as_json:
        print_json(result)
    else:
        parts = Counter(row["part"] for row in result["rows"])
        counts = {
            "blocked": result["blocked"],
            "passed": result["passed"],
            "  but blocked once its disguises are read": result["blocked_once_read"],
            "  but one passage alone is blocked": result["blocked_passages"],
        }
        show(terminal.table(["messages", f"{result['messages']:,}"], ([name, f"{n:,}"] for name, n in counts.items())))
        if result["tricks"]:
            show(terminal.table(["signs of tricks, before review", "rows"], result["tricks"].items()))
        show(
            *terminal.warnings_view(result["warnings"]),
            terminal.plain(
                f"Wrote {out}: {parts['passed']:,} rows of passed messages, the most suspicious first, and "
                f"{parts['blocked']:,} of blocked ones that may be honest. Fill in its label column. Then give it to "
                "textspar audit --attack none as DATA, and to textspar harden as --evasions."
            ),
        )
    raise typer.Exit(3 if result["errors"] else 0)


@command("certify", CertifySettings, DataOptions, ModelOptions, example="models/masked test.csv -n 100")
def certify(model: Model, data: Data, as_json: Json = False, **options: Any) -> None:
    """Proven accuracy: under typos behind stable, or by radius for ranmask and safer."""
    from textspar.reports import terminal, wording

    result = textspar.certify(model, data, **options)
    if as_json:
        print_json(result)
        return
    rows = [[radius, wording.percent(share)] for radius, share in enumerate(result["certified_accuracy"])]
    title = (
        f"{result['method']} on {result['examples']} rows: "
        f"accuracy {wording.percent(result['clean_accuracy'])}, {result['abstained']} abstained"
    )
    show(
        terminal.plain(title, "bold"),
        terminal.table(["words changed", "certified accuracy"], rows),
        terminal.plain(result["threat"]),
    )
    show(*terminal.warnings_view(result["warnings"]))


@command("report", example="runs/before runs/after --out comparison.html")
def report(
    runs: Annotated[
        list[Path], Argument(metavar="RUN...", help="Run folders. Later ones are compared with the first.")
    ],
    out: Annotated[Path | None, Option(help="The page to write. Default: RUN/report.html, or comparison.html.")] = None,
    as_json: Json = False,
) -> None:
    """Show a run again, or compare several on the same rows."""
    from textspar.jobs.report import document, open_runs
    from textspar.reports import terminal

    out = out or (runs[0] / "report.html" if len(runs) == 1 else Path("comparison.html"))
    result = textspar.report(*runs, out=out)
    if as_json:
        print_json(result)
        return
    show(terminal.render(document(open_runs(runs))), terminal.plain(f"\nReport: {out}"))


@command("study", StudySettings, example="studies/every-defense.toml --data-dir data --dry-run")
def study(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The study's grid.")],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train and audit a grid of data sets, models, defenses and seeds."""
    from textspar.reports import terminal
    from textspar.studies.run import document

    result = textspar.study(file, **options)
    if as_json:
        print_json(result)
    else:
        show(terminal.render(document(file, options["data_dir"], result)))
        for name, message in result.get("failed", {}).items():
            show(terminal.plain(f"{name} failed: {message}", "red"))
        if "out" in result:
            show(terminal.plain(f"All tables and plots: {Path(result['out']) / 'report.html'}"))
    raise typer.Exit(3 if result.get("failed") else 0)


@command("list", example="--json")
def list_all(as_json: Json = False) -> None:
    """Show the attacks and defenses, with their parameters."""
    from textspar.attacks import recipes, suite
    from textspar.core import specs
    from textspar.reports import terminal
    from textspar.training.defenses.registry import DEFENSES

    kinds: dict[str, dict[str, Any]] = {
        "attacks": {"standard": suite.standard, **suite.THREATS, **recipes.RECIPES},
        "defenses": DEFENSES,
    }
    listed: dict[str, dict[str, Any]] = {
        kind: {
            name: {"about": (make.__doc__ or "").splitlines()[0], "parameters": specs.parameters(make)}
            for name, make in makers.items()
        }
        for kind, makers in kinds.items()
    }
    if as_json:
        print_json(listed)
        return
    for kind, entries in listed.items():
        rows = []
        for name, entry in entries.items():
            defaults = " ".join(f"{key}={value}" for key, value in entry["parameters"].items())
            rows.append([name, f"{entry['about']}\n{defaults}"])
        show(terminal.table([kind, ""], rows))
