"""Figures from the JSON files of benchmarks/results/, which a page names as FILE:KEY.KEY."""

import json
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
FOLDER = ROOT / "benchmarks/results"


def markdown(header, rows):
    lines = (header, ["---"] * len(header), *rows)
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def follow(found, path):
    """What stands under a dotted path. A key may itself hold dots, and a list's keys are 0, 1, 2..."""
    if not path:
        return found
    entries = dict(enumerate(found)) if isinstance(found, list) else found if isinstance(found, dict) else {}
    for key in sorted(entries, key=lambda key: -len(str(key))):
        if f"{path}.".startswith(f"{key}."):
            return follow(entries[key], path[len(str(key)) + 1 :])
    raise LookupError(f"there is no '{path}' among {list(entries)}")


def find(place):
    name, _, path = place.partition(":")
    if name.startswith("studies/"):
        from manual import studies

        return follow(studies.means(name.removeprefix("studies/")), path)
    return follow(json.loads((FOLDER / f"{name}.json").read_bytes()), path)


def shown(found, style):
    """By Python's format, such as .1%. With p in place of %, a share is shown in points, without the sign."""
    if isinstance(found, list):
        return "–".join(shown(each, style) for each in found)
    if isinstance(found, dict):
        raise LookupError(f"this is no single figure: choose one of {list(found)}")
    if found is None or isinstance(found, str):
        return "–" if found is None else found
    text = format(100 * found, f"{style[:-1]}f") if style.endswith("p") else format(found, style)
    return text.replace("-", "−")


def value(place, *words):
    """One figure: `value FILE:KEY [minus=FILE:KEY] [over=FILE:KEY] [FORMAT]`."""
    found, style = find(place), ""
    for word in words:
        match word.partition("="):
            case "minus", "=", other:
                found -= find(other)
            case "over", "=", other:
                found /= find(other)
            case _:
                style = word
    return shown(found, style)


def table(place, *columns):
    """A list or a dictionary of rows: `table FILE:KEY [HEADER=KEY[:FORMAT]]...`. The key @ is the row's own name."""
    found = find(place)
    rows = [{"@": name, **row} for name, row in found.items()] if isinstance(found, dict) else found
    named = [column.partition("=")[::2] for column in columns] or [(key.strip("@"), key) for key in rows[0]]
    cells = [_column(rows, *written.partition(":")[::2]) for _, written in named]
    return markdown([header for header, _ in named], zip(*cells, strict=True))


def _column(rows, path, style):
    """A row that lacks the key gets a dash, but some row must have it."""
    found, missing = [], []
    for row in rows:
        try:
            found.append(follow(row, path))
        except LookupError as error:
            found.append(None)
            missing.append(error)
    if len(missing) == len(rows):
        raise missing[0]
    return [shown(each, style) for each in found]
