"""What `harden` shows in the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from textspar.lexicon import languages
from textspar.records.model import Caught, Changes, Evasions, ModelDescription
from textspar.reports.stats import wilson
from textspar.reports.terminal import plain, table

_SHOWN = 8


def _changes(found: Changes) -> Iterator[RenderableType]:
    yield plain(
        f"In the {found['rows']:,} validation rows, the layers changed {found['changed_words']:,} of "
        f"{found['words']:,} words ({found['changed_words'] / max(found['words'], 1):.2%}), "
        f"in {found['changed_rows']:,} rows."
    )
    if found["flagged_rows"] is not None:
        yield plain(f"They flagged {found['flagged_rows']:,} of these rows, on which the threshold was set.")
    if examples := found["examples"][:_SHOWN]:
        yield table(
            ["written", "read as", "times"], [[each["written"], each["read"], each["count"]] for each in examples]
        )
        yield plain("To protect a word that should stay, list it in a file and pass --keep FILE.")


def _evasions(found: Evasions) -> Iterator[RenderableType]:
    count = found["held_out"]
    if not count:
        yield plain(f"Trained on all {found['trained_on']:,} evasions: too few are new to hold any out.")
        return

    def cell(part: int) -> str:
        low, high = wilson(part, count)
        return f"{part:,} of {count:,} ({low:.0%} to {high:.0%})"

    measured: dict[str, Caught | None] = {"before": found["before"], "after": found["after"]}
    rows = [[when, cell(each["right"]), cell(each["right_or_flagged"])] for when, each in measured.items() if each]
    width = 3 if any(row[1] != row[2] for row in rows) else 2
    yield plain(f"Trained on {found['trained_on']:,} evasions. The held-out ones, with 95% intervals:")
    yield table(["", "right", "right or flagged"][:width], [row[:width] for row in rows])


def views(result: ModelDescription) -> Iterator[RenderableType]:
    if "language" in result:
        yield plain(f"Language: {languages.get(result['language']).name}.")
    metrics = result["metrics"].items()
    if figures := [[name.replace("_", " "), f"{value:.4f}"] for name, value in metrics if value is not None]:
        yield table(["validation", ""], figures)
    if "changes" in result:
        yield from _changes(result["changes"])
    if "evasions" in result:
        yield from _evasions(result["evasions"])
