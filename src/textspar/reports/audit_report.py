"""The document of one audit. Its sections come in the order of a reader's questions."""

from collections.abc import Sequence

from textspar.records.result import Result
from textspar.records.run import AttackFigures, Summary, honest_rows
from textspar.reports import attack_labels, classes, examples, headline, operating_point, wording
from textspar.reports.advice import advice
from textspar.reports.attack_labels import Tally
from textspar.reports.document import (
    NOT_POSTED,
    PAGE_ONLY,
    Advice,
    Bar,
    Block,
    Cell,
    Document,
    Line,
    Paragraph,
    Plot,
    Quotation,
    Section,
    Table,
    alerts,
)
from textspar.reports.verdict import unattacked
from textspar.reports.wording import counted, share_cell

_MOST_EDITS = 12  # on the plot's axis
_FEATURED = 3
_INTERVALS = "Small figures are 95% intervals."


def about(summary: Summary) -> str:
    rows = counted(summary["examples"], "row")
    if len(summary["classes"]) <= 4 and summary["classes"]:
        counts = [f"{name} {entry['examples']:,}" for name, entry in summary["classes"].items()]
        rows += f" ({', '.join(counts)})"
    parts = [summary["data"], rows, f"seed {summary['seed']}"]
    if "language" in summary:
        name, source = summary["language"]["name"], summary["language"]["source"]
        parts.append(f"{name} ({source})" if source in ("detected", "assumed") else name)
    if summary["target"]:
        parts.append(f"target {summary['target']}")
    if summary["threshold"]:
        parts.append(f"threshold {summary['threshold']:.4g}")
    rate = operating_point.asked_rate(summary["settings"])
    if rate:
        parts.append(f"at {rate} false positives")
    return " · ".join([*parts, f"textspar {summary['version']}"])


def gates_title(summary: Summary) -> str:
    gates = summary.get("gates", [])
    failed = sum(not gate["passed"] for gate in gates)
    if failed:
        return f"{failed} of {counted(len(gates), 'check')} failed"
    return "Every check passed" if gates else "No gate was set"


def _gates(summary: Summary) -> Section:
    """The command line prints the gates by itself, on standard error."""
    gates = sorted(summary.get("gates", []), key=lambda gate: gate["passed"])
    states = {True: Cell("passed", tone="good"), False: Cell("failed", tone="bad")}
    rows: list[list[Cell | str]] = [[gate["name"], states[gate["passed"]], gate["message"]] for gate in gates]
    blocks = [Table(["Check", "Result", "Why"], rows)] if gates else []
    passed = all(gate["passed"] for gate in gates)
    return Section(gates_title(summary), blocks, "folded" if passed else "plain", ("page", "markdown"))


def _featured(summary: Summary, results: Sequence[Result], tallies: Sequence[Tally]) -> list[Section]:
    def shown(found: Sequence[Result]) -> list[Block]:
        return [examples.example(result, summary) for result in found]

    if unattacked(summary):
        wrong = [result for result in results if result.status == "misclassified"]
        return [Section("Some wrong answers", shown(wrong[:_FEATURED]), media=("terminal",))]
    best = [each for tally in tallies[:1] for each in attack_labels.best_examples(results, tally.attack, _FEATURED)]
    others = [each for tally in tallies[1:] for each in attack_labels.best_examples(results, tally.attack, 1)]
    return [
        Section("Examples of the best attack", shown(best), media=NOT_POSTED),
        Section("Examples of the other attacks", shown(others), media=("terminal",)),
    ]


def _padding(summary: Summary) -> Section:
    entry, blocks = summary.get("universal_padding"), list[Block]()
    if entry and entry["success_rate"] is not None:
        past = wording.share_of(round(entry["success_rate"] * entry["examples"]), entry["examples"], "text")
        text = (
            f"Pasting this padding {entry['side']} the message gets {past} past the model. It was chosen on "
            f"{counted(len(entry['found_on']), 'other text')}"
        )
        if entry["success_rate"]:
            text += ", and anyone can reuse it without trial and error"
        blocks = [Paragraph(f"{text}:"), Quotation(entry["text"], "the padding")]
    return Section("The one added text that works most often", blocks, media=NOT_POSTED)


def _transfer(summary: Summary) -> Section:
    if "transfer" not in summary:
        return Section("", [])
    entry = summary["transfer"]
    rows: list[list[Cell | str]] = [["Unedited", share_cell(entry, "clean_accuracy", bar=True)]]
    rows += [[f"From {name}", share_cell(each, "accuracy", bar=True)] for name, each in entry["attacks"].items()]
    note = (
        "These texts were found against another model. An attacker who queries this one does better, so this is not "
        "robustness."
    )
    return Section(f"Texts replayed from {entry['run']}", [Paragraph(note, "note"), Table(["Texts", "Right on"], rows)])


def _success_rate(entry: AttackFigures, tally: Tally) -> Cell:
    rate = entry["success_rate"]
    if rate is None or (not tally.fooled and tally.unsettled == tally.tried):
        return Cell("unknown")
    if tally.unsettled:
        return Cell(f"at least {wording.percent(rate)}", bar=Bar(rate, None, "bad"))
    cell = share_cell(entry, "success_rate")
    cell.bar = Bar(rate, entry["success_rate_interval"], "bad")
    return cell


def _edit_size(entry: AttackFigures) -> Cell:
    sizes = []
    if entry["words_changed"]:
        sizes.append(f"{wording.percent(min(entry['words_changed'], 1))} of words")
    if entry.get("words_added"):
        sizes.append(f"{entry['words_added']:.1f} words added")
    cell = Cell(", ".join(sizes) or "–")
    if "valid_share" in entry:
        cell.small = f"{wording.percent(entry['valid_share'])} pass the validity check"
    return cell


def _attacks(summary: Summary, tallies: Sequence[Tally]) -> Section:
    if unattacked(summary) or not tallies:
        return Section("", [])
    rows: list[list[Cell | str]] = []
    for tally in tallies:
        entry = summary["attacks"][tally.attack]
        name = Cell(tally.attack, attack_labels.title(tally.attack), filters={"attack": tally.attack, "outcome": ""})
        fooled, accuracy = Cell(f"{tally.fooled:,} of {tally.tried:,}"), share_cell(entry, "accuracy_under_attack")
        if tally.fooled:
            name.filters = {"attack": tally.attack, "outcome": "fooled"}
        if tally.unsettled:
            fooled.caution = f"{tally.unsettled:,} with no result"
        if "flag" in summary and tally.fooled:
            fooled.small = f"the flag marks {tally.flagged:,}"
        queries = Cell("–" if entry["mean_queries"] is None else f"{entry['mean_queries']:.1f}")
        if entry.get("mean_estimates"):
            queries.small = f"up to {entry['mean_queries_without_weights']:,.0f} without the weights"
        rows.append([name, fooled, _success_rate(entry, tally), accuracy, queries, _edit_size(entry)])
    within = wording.within(summary)
    header = ["Attack", f"Fooled{within}", f"Success rate{within}", f"Accuracy{within}", "Mean queries", "Mean edit"]
    note = f"Each attack is tried on every text that the model gets right. {_INTERVALS}"
    return Section("Each attack", [Table(header, rows), Paragraph(note, "note")])


def _families(results: Sequence[Result]) -> Section:
    rows: list[list[Cell | str]] = [
        [each.title, f"{each.rows:,}", each.example["old"], Cell(edits=[each.example])]
        for each in attack_labels.families(results)
    ]
    note = "A search stops at the first edit that works, so a kind that is missing here may work too."
    blocks: list[Block] = [Paragraph(note, "note"), Table(["Kind", "Texts", "For example", "Became"], rows)]
    return Section("The kinds of edit that fooled it", blocks if rows else [], media=PAGE_ONLY)


def _words(results: Sequence[Result]) -> Section:
    rows: list[list[Cell | str]] = [
        [each.word, f"{each.times:,}", Cell(edits=each.became)] for each in attack_labels.exploited_words(results)
    ]
    note = (
        "The model leans on these words. A letter that only looks like another is underlined and named, and an "
        "invisible character is shown by its code."
    )
    blocks: list[Block] = [Paragraph(note, "note"), Table(["Word", "Times", "Became"], rows)]
    return Section("Words most often exploited", blocks if rows else [], media=PAGE_ONLY)


def _plot(summary: Summary) -> Section:
    curves = {name: entry["curve"] for name, entry in summary["attacks"].items() if entry["curve"]}
    if len(curves) > 1:
        curves["worst case"] = summary["curve"]
    length = min(max(map(len, curves.values()), default=0), _MOST_EDITS + 1)
    if length < 2:
        return Section("", [])
    ticks = {edits / (length - 1): str(edits) for edits in range(length)}
    lines = [
        Line(name, list(zip(ticks, curve + curve[-1:] * length, strict=False)), dashed=name == "worst case")
        for name, curve in curves.items()
    ]
    blocks = [Plot("edits, at most", ticks, lines)]
    return Section(f"Accuracy by number of edits{wording.within(summary)}", blocks, media=PAGE_ONLY)


def _figures(summary: Summary) -> Section:
    """Those that papers report. For a filter, accuracy on the attacked class is its recall."""
    attacked, within = bool(summary["attacks"]) and not unattacked(summary), wording.within(summary)
    clean, measure = ("Recall, unedited", "Recall") if "filter" in summary else ("Clean accuracy", "Accuracy")
    figures, note = {clean: share_cell(summary, "clean_accuracy", bar=True)}, _INTERVALS
    if attacked:
        figures[f"{measure} under attack{within}"] = share_cell(summary, "accuracy_under_attack", bar=True)
        note += (
            " Under attack, a row is right only if no attack fooled the model on it. As in the papers, a row with no "
            "result counts as right, so that figure is an upper bound."
        )
    if "proven" in summary:
        proven = summary["proven"]
        under = f"{measure} under {proven['attack']}"
        figures[f"{under}, searched"] = share_cell(
            summary["attacks"][proven["attack"]], "accuracy_under_attack", bar=True
        )
        figures[f"{under}, proven"] = share_cell(proven, "accuracy", bar=True)
        note += " On these rows, the truth lies between the proven figure and the searched one."
        if proven["too_many_readings"]:
            note += f" {counted(proven['too_many_readings'], 'row')} had too many readings; `certify` tries more."
    honest = honest_rows(summary)
    if honest:
        figures["False positives"] = share_cell(honest, "false_positive_rate", bar=True)
    if "flag" in summary:
        if attacked:
            figures[f"Right or flagged under attack{within}"] = share_cell(
                summary["flag"], "right_or_flagged", bar=True
            )
        figures["Honest texts flagged"] = share_cell(summary["flag"], "honest_flag_rate", bar=True)
    rows: list[list[Cell | str]] = [[name, cell] for name, cell in figures.items() if cell.bar]
    blocks: list[Block] = [Table(["Figure", "Value"], rows), Paragraph(note, "note")] if rows else []
    blocks += operating_point.threshold(summary)
    return Section("Recall and false positives" if "filter" in summary else "The whole run", blocks)


def _details(summary: Summary) -> Section:
    notes = [Paragraph(each, "note") for each in summary["notes"]]
    if "language" in summary:
        notes.append(Paragraph(wording.language(summary["language"]), "note"))
    return Section("More about this run", [*notes, _plot(summary)], "folded", NOT_POSTED)


def terms(summary: Summary) -> Section:
    held = "The attack ran to its end and found no such edit. Another attack still might."
    if summary["queries"]:
        held = f"The attack found no such edit{wording.within(summary)}. With more queries, it still might."
    meanings = {
        "Row": "One text of the data, with its label: the class that is the right answer. Rows are counted from 0.",
        "Attack": "A search for a small edit that a person still reads alike, but that changes the model's answer.",
        "Fooled": "The model was right about the text, and wrong after an edit. The edited text is called an evasion.",
        "Held": held,
        "No result": "The attack had no edit to try, ran out of queries, or the model failed. That is no evidence of "
        "safety.",
        "Query": "One text that an attack asks the model about. The fewer it needs, the cheaper the attack.",
        "Accuracy": "The share of all rows on which the model is right.",
        "Worst case": "A row counts as right only if none of the attacks fooled the model on it.",
        "Recall": "Of the texts that a filter should stop, the share that it stops.",
        "False positive": "An unedited text of another class that is given the attacked class.",
        "Padding": "Harmless text that is added to a message, to outweigh it.",
        "Layer": "A step in front of the model, which repairs or marks a text before the model reads it.",
        "95% interval": "The rows are a sample, so other rows would give another figure. Ranges made this way hold the "
        "true figure 19 times in 20. It is the line on a bar.",
    }
    blocks = [Paragraph(meaning, opening=f"{term}.") for term, meaning in meanings.items()]
    return Section("What the words mean", blocks, "folded", PAGE_ONLY)


def next_steps(title: str, steps: Sequence[Advice]) -> Section:
    blocks: list[Block] = list(steps)
    if any(step.commands for step in steps):
        where = Paragraph("Run the commands from the folder in which the audit was run.", "note")
        blocks.append(Section("", [where], media=PAGE_ONLY))
    return Section(title, blocks, "advice", NOT_POSTED)


def findings(summary: Summary, results: Sequence[Result], steps: Sequence[Section] = ()) -> list[Section]:
    """All that a run shows. Any `steps` of advice come after the main findings."""
    tallies = attack_labels.ranked(summary, results)
    return [
        headline.section(summary, results),
        Section("", alerts(summary["warnings"]), "alerts"),
        _gates(summary),
        _figures(summary),
        operating_point.plot({"": summary}),
        *_featured(summary, results, tallies),
        _padding(summary),
        _transfer(summary),
        classes.section(summary),
        *steps,
        _attacks(summary, tallies),
        operating_point.by_length(summary),
        _families(results),
        _words(results),
        _details(summary),
    ]


def document(summary: Summary, results: Sequence[Result], false_positives: Sequence[Result]) -> Document:
    steps = next_steps("What to do next", advice(summary, results))
    sections = [*findings(summary, results, [steps]), terms(summary)]
    if results:
        sections.append(Section("Every example", [examples.of_run(summary, results, false_positives)], media=PAGE_ONLY))
    return Document("audit", summary["model"], sections, about(summary))
