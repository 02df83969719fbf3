"""The commands that make something: a model, a wheel or a training file."""

from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

import textspar
from textspar.cli.command import Data, Json, command, print_json, show
from textspar.settings.data import DataOptions
from textspar.settings.model import ModelOptions
from textspar.settings.others import AugmentSettings, ExportSettings
from textspar.settings.training import TrainSettings


@command("harden", TrainSettings, DataOptions, example="cnn train.csv --out models/spam")
def harden(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL",
            help="A Hugging Face name or folder, a folder from harden, cnn, bilstm, or a scikit-learn pipeline "
            "(a pickle or file.py:name). For any other model, the layers are saved alone.",
        ),
    ],
    out: Annotated[Path, Option(help="The model folder to write. The same command resumes a killed run.")],
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="Training rows. Not needed for inference layers alone.")
    ] = None,
    defenses: Annotated[
        list[str] | None,
        Option(
            "--defense",
            metavar="NAME",
            help="name or name:key=value,... Repeat for several. Default: restore, and weak-spots or for scikit-learn "
            "garble.",
        ),
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train a model with defenses, or add inference layers to one, and save it."""
    from textspar.records.model import ModelDescription
    from textspar.reports import hardening, terminal

    result = textspar.harden(model, data, defenses, out=out, **options)
    if not result:  # one of several processes, and not the first
        return
    if as_json:
        print_json(result)
        return
    show(terminal.render(hardening.document(cast(ModelDescription, result), str(out))))


@command("export", ExportSettings, DataOptions, ModelOptions, example="models/spam --name spam_filter --out dist")
def export(
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="A folder from harden, a Hugging Face name or folder, or a scikit-learn model."),
    ],
    name: Annotated[str, Option(metavar="PACKAGE", help="The name under which the package is imported.")],
    out: Annotated[Path, Option(help="The folder for the wheel.")],
    data: Annotated[
        str | None, Option(metavar="FILE", help="Real texts on which to compare the package with the model.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Write a wheel that runs a model and its layers without PyTorch or textspar."""
    from textspar.reports import terminal
    from textspar.reports.document import Command
    from textspar.reports.wording import share_of

    result = textspar.export(model, name=name, out=out, data=data, **options)
    if as_json:
        print_json(result)
        return
    check = result["check"]
    rows: list[list[object]] = [
        ["layers", ", ".join(result["layers"]) or "none"],
        ["plain and disguised texts checked", check["texts"]],
        ["decisions that differ from the model's", check["changed_decisions"]],
        ["largest difference in a probability", f"{check['largest_difference']:.2g}"],
        ["wheel", f"{result['wheel_bytes'] / 1e6:.1f} MB"],
        ["installed, with dependencies", f"about {result['installed_bytes'] / 1e6:.0f} MB"],
        ["start, to the first answer", f"{result['startup_seconds']:.1f} s"],
        ["latency for one text, median", f"{result['latency_seconds'] * 1e3:.1f} ms"],
    ]
    for point in result["operating_points"]:
        rows.append([f"threshold for {point['label']}", f"{point['threshold']:.4g}"])
        if point["honest_rows"]:
            rows.append(["it stops", share_of(point["false_positives"], point["honest_rows"], "other honest row")])
    install = Command(["pip", "install", f"{result['wheel']}[serve]"])
    show(
        terminal.table([f"{result['name']} {result['version']}", ""], rows),
        *terminal.warnings_view(result["warnings"]),
        terminal.plain(f"Saved {result['wheel']}. To serve it:"),
        terminal.plain(f"  {install.line()}"),
        terminal.plain(f"  python -m {result['name']}"),
    )


@command("augment", AugmentSettings, DataOptions, example="train.csv --with typos --copies 2 --out larger.csv")
def augment(
    data: Data,
    out: Annotated[Path, Option(help="The new training file: .csv, .tsv or .jsonl.")],
    method: Annotated[
        str, Option("--with", help="wladl, or an attack whose candidates to use; either with parameters.")
    ] = "wladl",
    **options: Any,
) -> None:
    """Write a training file enlarged with altered copies of its rows."""
    from textspar.reports import terminal

    result = textspar.augment(data, method, out=out, **options)
    show(
        *terminal.warnings_view(result["warnings"]),
        terminal.plain(
            f"Wrote {result['original']} rows and {result['added']} new ones to {out}. Language: {result['language']}."
        ),
    )
