"""The commands."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Argument, Option

import textspar
from textspar.cli import options as o
from textspar.cli.options import DATA, MODEL, command

app = typer.Typer(help=textspar.__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show(*views: Any, stderr: bool = False) -> None:
    from rich.console import Console

    for view in views:
        Console(file=sys.stderr if stderr else o.OUTPUT.get(), highlight=False).print(view)


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=2), file=o.OUTPUT.get())


def _gate(written: str) -> tuple[str | None, float]:
    from textspar.specs import convert, require

    label, _, level = written.rpartition("=")
    value = convert(level, float, "--fail-under")
    require(value <= 1, f"--fail-under is a fraction of 1, such as 0.4, not {level}.")
    return label or None, value


@command(app, "audit", DATA, MODEL)
def audit(
    model: o.Model,
    data: o.Data,
    attacks: o.Attacks = None,
    n: o.Count = "200",
    first: o.First = False,
    seed: o.Seed = 0,
    queries: o.Queries = None,
    target: o.Target = None,
    only_label: Annotated[
        str | None, Option(metavar="LABEL", help="Attack this class alone; report evasion beside false positives.")
    ] = None,
    threshold: o.Threshold = None,
    protect: o.Protect = None,
    edit: Annotated[
        str | None, Option(metavar="COLUMN", help="Of a pair, the text to edit. Default: the second.")
    ] = None,
    budget_is_threat_model: Annotated[
        bool, Option("--budget-is-threat-model", help="A row that outlasts --queries has held.")
    ] = False,
    validate: Annotated[
        bool, Option("--validate", help="Report the share of successes that keep the meaning.")
    ] = False,
    replay: Annotated[
        Path | None, Option(metavar="RUN", help="Score another run's examples on this model (transfer).")
    ] = None,
    out: Annotated[Path | None, Option(help="The run folder. The same command resumes it.")] = None,
    as_json: o.Json = False,
    fail_under: Annotated[
        list[str] | None, Option(metavar="[LABEL=]SHARE", help="Exit with 1 below this accuracy under attack.")
    ] = None,
    log_to_csv: Annotated[Path | None, Option(help="Also write the results with TextAttack's columns.")] = None,
    ray: o.Ray = None,
    **options: Any,
) -> None:
    """Attack a model on a data file, and report how its accuracy holds."""
    from textspar.files import write_atomically
    from textspar.reports import exports, terminal

    gates = [_gate(written) for written in fail_under or ()]
    if log_to_csv:
        exports.require_replaceable(log_to_csv, exports.LOG_START)
    result = textspar.audit(
        model,
        data,
        attacks,
        n=o.count(n),
        first=first,
        seed=seed,
        queries=queries,
        target=target,
        only_label=only_label,
        threshold=threshold,
        protect=protect or (),
        edit=edit,
        validate=validate,
        budget_is_threat_model=budget_is_threat_model,
        replay=replay,
        out=out,
        ray=ray,
        **options,
    )
    if as_json:
        _print_json(result.summary)
    else:
        _show(terminal.audit_view(result), *([terminal.plain(f"Report: {out / 'report.html'}")] if out else []))
    if log_to_csv:
        exports.require_replaceable(log_to_csv, exports.LOG_START)  # it may be a file of the run folder
        write_atomically(log_to_csv, exports.textattack_csv(result))
    failed = [(label, level, value) for label, level in gates if (value := result.gate_accuracy(label)) < level]
    for label, level, value in failed:
        whose = f" of {label}" if label else ""
        why = (
            result.verdict(label)["doubt"] or "Errors, untested rows and rows that ran out of queries count against it."
        )
        message = f"Gate failed: the share{whose} shown to hold is {value:.3f}, under {level}. {why}"
        _show(terminal.plain(message, "red"), stderr=True)
    raise typer.Exit(1 if failed else 3 if any(each.status == "error" for each in result.results) else 0)


@command(app, "attack", MODEL)
def attack(
    model: o.Model,
    text: Annotated[list[str], Argument(metavar="TEXT", help="One text, or two for a pair.")],
    attacks: o.Attacks = None,
    label: Annotated[str | None, Option(help="The text's true class. Default: the model's prediction.")] = None,
    seed: o.Seed = 0,
    queries: o.Queries = None,
    target: o.Target = None,
    threshold: o.Threshold = None,
    protect: o.Protect = None,
    as_json: o.Json = False,
    **options: Any,
) -> None:
    """Attack one text."""
    from textspar.reports import terminal
    from textspar.specs import require

    require(len(text) <= 2, "Put the text in quotes: attack takes one text, or two for a pair.")
    value = text[0] if len(text) == 1 else tuple(text)
    result = textspar.attack(
        model,
        value,
        attacks,
        label=label,
        seed=seed,
        queries=queries,
        target=target,
        threshold=threshold,
        protect=protect or (),
        **options,
    )
    _print_json(vars(result)) if as_json else _show(terminal.example_view(result))
    raise typer.Exit(3 if result.status == "error" else 0)


@command(app, "predict", DATA, MODEL)
def predict(model: o.Model, data: o.Data, as_json: o.Json = False, **options: Any) -> None:
    """Classify each row of a data file."""
    from textspar.auditing.predict import predictions
    from textspar.auditing.setup import split_options
    from textspar.data import examples
    from textspar.reports import terminal
    from textspar.text import fields_of

    data_options, model_options = split_options(options)  # type: ignore[arg-type]
    table = examples.read(data, data_options, labelled=False)
    rows = predictions(textspar.load(model, **model_options), table)
    _show(*terminal.warnings_view(table.warnings), stderr=True)
    if as_json:
        _print_json(rows)
    else:
        cells = (
            [
                row["predicted"] or "error",
                row.get("error") or f"{max(row['probabilities'].values()):.3f}",
                " ‖ ".join(fields_of(row["text"])),
            ]
            for row in rows
        )
        _show(terminal.table(["predicted", "probability", "text"], cells))
    raise typer.Exit(3 if any("error" in row for row in rows) else 0)


@command(app, "harden", DATA, {key: MODEL[key] for key in ("labels", "device", "max_length", "trust_remote_code")})
def harden(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A Hugging Face name or folder, a folder from harden, cnn or bilstm.")
    ],
    out: Annotated[Path, Option(help="The model folder to write. The same command resumes a killed run.")],
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="Training rows. Not needed for inference layers alone.")
    ] = None,
    defenses: Annotated[
        list[str] | None,
        Option(
            "--defense",
            help="name or name:key=value,... Repeat for several. Default: normalize, spelling, wladl and spar.",
        ),
    ] = None,
    validation: Annotated[
        str | None, Option(metavar="DATA", help="Validation rows. Default: 10% of the training rows.")
    ] = None,
    preset: Annotated[str | None, Option(help="A paper's protocol: mi4d-paper or wladl-paper.")] = None,
    epochs: Annotated[int | None, Option(help="At most. Default: 3 for a transformer, else 5.")] = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    patience: Annotated[int | None, Option(help="Epochs without a better validation accuracy before stopping.")] = None,
    train_layers: Annotated[int | None, Option(help="Tune only a transformer's last N layers.")] = None,
    class_weights: Annotated[
        bool, Option("--class-weights", help="Weigh classes by the inverse of their frequency.")
    ] = False,
    vectors: Annotated[
        str | None, Option(help="For cnn and bilstm: a GloVe file, or 'learned'. Default: a small encoder's.")
    ] = None,
    n: o.Count = "all",
    seed: o.Seed = 0,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a model in --out, once the new one is complete.")
    ] = False,
    as_json: o.Json = False,
    **options: Any,
) -> None:
    """Train a model with defenses, or add inference layers to one, and save it."""
    from textspar.reports import terminal

    result = textspar.harden(
        model, data, defenses, out=out, validation=validation, preset=preset, epochs=epochs, batch_size=batch_size,
        learning_rate=learning_rate, patience=patience, train_layers=train_layers, class_weights=class_weights,
        vectors=vectors, n=o.count(n), seed=seed, overwrite=overwrite, **options,
    )  # fmt: skip
    if not result:  # one of several processes, and not the first
        return
    if as_json:
        _print_json(result)
        return
    reused = any(warning["code"] == "reused" for warning in result["warnings"])
    if figures := [
        [name.replace("_", " "), f"{value:.4f}"] for name, value in result["metrics"].items() if value is not None
    ]:
        _show(terminal.table(["validation", ""], figures))
    _show(
        *terminal.warnings_view(result["warnings"]),
        terminal.plain(f"{'Kept' if reused else 'Saved'} {out}. Next: textspar audit {out} TEST_DATA"),
    )


@command(app, "certify", DATA, MODEL)
def certify(
    model: o.Model,
    data: o.Data,
    n: o.Count = "200",
    first: o.First = False,
    seed: o.Seed = 0,
    draws: Annotated[int, Option(help="Random copies of each text that bound its vote.")] = 1000,
    alpha: Annotated[float, Option(help="The chance, for each text, that its certificate is wrong.")] = 0.05,
    as_json: o.Json = False,
    **options: Any,
) -> None:
    """Certified accuracy by radius, for a model hardened with ranmask or safer."""
    from textspar.reports import terminal, wording

    result = textspar.certify(model, data, n=o.count(n), first=first, seed=seed, draws=draws, alpha=alpha, **options)
    if as_json:
        _print_json(result)
        return
    rows = [[radius, wording.percent(share)] for radius, share in enumerate(result["certified_accuracy"])]
    title = (
        f"{result['method']} on {result['examples']} rows: "
        f"accuracy {wording.percent(result['clean_accuracy'])}, {result['abstained']} abstained"
    )
    _show(
        terminal.plain(title, "bold"),
        terminal.table(["words changed", "certified accuracy"], rows),
        terminal.plain(result["threat"]),
    )
    _show(*terminal.warnings_view(result["warnings"]))


@command(app, "report")
def report(
    runs: Annotated[
        list[Path], Argument(metavar="RUN...", help="Run folders. Later ones are compared with the first.")
    ],
    out: Annotated[Path | None, Option(help="The page to write. Default: RUN/report.html, or comparison.html.")] = None,
    as_json: o.Json = False,
) -> None:
    """Show a run again, or compare several on the same rows."""
    from textspar.reports import terminal

    out = out or (runs[0] / "report.html" if len(runs) == 1 else Path("comparison.html"))
    result = textspar.report(*runs, out=out)
    if as_json:
        _print_json(result)
    else:
        view = (
            terminal.comparison_view(cast(Any, result))
            if len(runs) > 1
            else terminal.audit_view(textspar.Audit.open(runs[0]))
        )
        _show(view, terminal.plain(f"Report: {out}"))


@command(app, "study")
def study(
    file: Annotated[Path, Argument(metavar="FILE.toml")],
    out: Annotated[Path | None, Option(help="The study's folder. Default: runs/NAME.")] = None,
    data_dir: Annotated[
        Path | None, Option(help="Where the file's data paths start. Default: beside the file.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check every cell and estimate the cost; run nothing.")] = False,
    device: Annotated[str | None, Option(help="cpu, cuda, ... Default: CUDA if present.")] = None,
    ray: o.Ray = None,
    as_json: o.Json = False,
) -> None:
    """Train and audit a grid of data sets, models, defenses and seeds."""
    from textspar.studies import views

    result = textspar.study(file, out=out, data_dir=data_dir, dry_run=dry_run, device=device, ray=ray)
    _print_json(result) if as_json else _show(views.terminal_view(result))
    raise typer.Exit(3 if result.get("failed") else 0)


@command(app, "augment", {key: DATA[key] for key in DATA if key != "label_map"})
def augment(
    data: o.Data,
    out: Annotated[Path, Option(help="The new training file: .csv, .tsv or .jsonl.")],
    method: Annotated[
        str, Option("--with", help="wladl, or an attack whose candidates to use; either with parameters.")
    ] = "wladl",
    copies: Annotated[int, Option(help="Altered copies of each row.")] = 1,
    share: Annotated[float, Option(help="Of the words, how many an attack's candidates replace.")] = 0.1,
    seed: o.Seed = 0,
    protect: o.Protect = None,
    **options: Any,
) -> None:
    """Write a training file enlarged with altered copies of its rows."""
    from textspar.reports import terminal

    result = textspar.augment(
        data, method, out=out, copies=copies, share=share, seed=seed, protect=protect or (), **options
    )
    _show(
        *terminal.warnings_view(result["warnings"]),
        terminal.plain(f"Wrote {result['original']} rows and {result['added']} new ones to {out}."),
    )


@command(app, "list")
def list_all(as_json: o.Json = False) -> None:
    """Show the attacks and defenses, with their parameters."""
    from textspar import specs
    from textspar.attacks import recipes
    from textspar.defenses.registry import DEFENSES
    from textspar.reports import terminal

    kinds: dict[str, dict[str, Any]] = {
        "attacks": {"standard": recipes.standard, **recipes.RECIPES},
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
        _print_json(listed)
        return
    for kind, entries in listed.items():
        rows = [
            [
                name,
                "\n".join([entry["about"], " ".join(f"{key}={value}" for key, value in entry["parameters"].items())]),
            ]
            for name, entry in entries.items()
        ]
        _show(terminal.table([kind, ""], rows))
