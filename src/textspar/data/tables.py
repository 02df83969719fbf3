"""Files as tables of strings. Every cell is read as it was typed, never as a number or a missing value."""

import csv
import gzip
import io
import json
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer

from textspar.errors import TextsparError, first_line, import_extra
from textspar.specs import require

MAX_BYTES = 512 << 20  # after decompression
SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # where several can read a file, the first is right


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[str]]
    above: int = 0  # lines above the header


def squeeze(name: str) -> str:
    """A header or label without its case, spacing and punctuation. A sign stays: -1 is not 1."""
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    kept = "".join(filter(str.isalnum, name))
    return name if not kept or name[0] in "+-" or kept.isdigit() else kept


def cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and value != value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _check_size(size: int, path: Path) -> None:
    require(size <= MAX_BYTES, f"{path} holds more than {MAX_BYTES >> 20} MiB, the limit. Split it, or pass a sample.")


def read_bytes(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        _check_size(path.stat().st_size, path)
        return path.read_bytes()
    with gzip.open(path) as file:
        _check_size(file.seek(MAX_BYTES + 1), path)  # counts without keeping anything
        file.seek(0)
        return file.read()


def decode(raw: bytes, path: Path, encoding: str | None) -> str:
    try:
        if encoding:
            return raw.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise TextsparError(f"Cannot read {path} with --encoding {encoding}: {error}") from error
    matches = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    text = next((str(match) for name in _ENCODINGS for match in matches if name in match.could_be_from_charset), "\0")
    require(
        20 * text.count("\0") <= len(text),
        f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding.",
    )
    return text


def from_records(records: Iterable[Any], where: object) -> Table:
    records = list(records)
    for number, record in enumerate(records):
        require(isinstance(record, Mapping), f"Row {number} of {where} is not an object with named fields.")
    columns = list(dict.fromkeys(name for record in records for name in record))
    return Table([str(name) for name in columns], [[cell(record.get(name)) for name in columns] for record in records])


def _json(text: str, path: Path, first: int = 1) -> Any:
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise TextsparError(f"{path}, line {first + error.lineno - 1}, is not valid JSON: {error.msg}.") from error
    except RecursionError as error:
        raise TextsparError(f"{path} nests deeper than the limit of about 1,000 levels.") from error


def _json_records(text: str, path: Path) -> list[Any]:
    lines = [(number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip()]
    line_each = len(lines) > 1 and lines[0][1].strip().startswith("{") and lines[0][1].strip().endswith("}")
    if line_each or not lines:
        return [_json(line.rstrip(), path, number) for number, line in lines]
    whole = _json(text, path)
    if isinstance(whole, dict):
        lists = {name: value for name, value in whole.items() if isinstance(value, list)}
        tables = [value for value in lists.values() if value and isinstance(value[0], dict)]
        require(
            len(tables) < 2,
            f"{path} holds several lists of rows ({', '.join(lists)}). Save the one you mean by itself.",
        )
        if lists and not tables and len(lists) == len(whole) and len(set(map(len, lists.values()))) == 1:
            return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
        return tables[0] if tables else [whole]
    require(isinstance(whole, list), f"{path} should hold a list of objects.")
    return whole


def _header_at(rows: list[list[str]], names: Collection[str]) -> int | None:
    """The first of the top rows that names a text column. A title that happens to be such a name is passed over."""
    found = [at for at, row in enumerate(rows[:30]) if any(squeeze(each) in names for each in row)]
    return max(found[:2], key=lambda at: sum(map(bool, rows[at])) > 1) if found else None


def _delimited(text: str, path: Path, names: Collection[str]) -> list[list[str]]:
    def reader(delimiter: str, **options: Any) -> Any:
        return csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, **options)

    def fit(delimiter: str) -> tuple[int, int]:
        rows = [row for row in islice(reader(delimiter), 200) if row]
        at = _header_at(rows, names)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return (0, max(widths.values(), default=0)) if at is None else (len(rows[at]), 0)

    lines = None
    try:
        delimiter = max("\t,;|" if ".tsv" in path.name.lower() else ",;\t|", key=fit)
        top: list[str] = next((row for row in reader(delimiter) if len(row) > 1), [])
        lines = reader(delimiter, strict=True, skipinitialspace=bool(top) and all(each[:1] == " " for each in top[1:]))
        return list(lines)
    except csv.Error as error:
        if lines and delimiter == "\t":  # many TSV files use quotation marks as plain characters
            return list(reader(delimiter, quoting=csv.QUOTE_NONE))
        where = f", near line {lines.line_num}" if lines else ""
        raise TextsparError(
            f"{path}{where}: {error}. A quotation mark is unmatched, or a cell is over that limit."
        ) from error


def _from_grid(grid: list[list[str]], names: Collection[str], header: bool) -> Table:
    grid = [row for row in grid if any(map(str.strip, row))]
    if not header or not grid:
        return Table([str(number + 1) for number in range(max(map(len, grid), default=0))], grid)
    at = _header_at(grid, names)
    if at is None:
        usual = Counter(sum(map(bool, row)) for row in grid[:200]).most_common(1)[0][0]
        at = next(index for index, row in enumerate(grid) if sum(map(bool, row)) >= usual)
    return Table([name.strip() for name in grid[at]], grid[at + 1 :], at)


def _parquet(raw: bytes, path: Path) -> Table:
    file = import_extra("pyarrow.parquet", "parquet").ParquetFile(io.BytesIO(raw))
    _check_size(sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)), path)
    batches, size = [], 0
    for batch in file.iter_batches(256):
        _check_size(size := size + batch.nbytes, path)
        batches.append(batch)
    return from_records((record for batch in batches for record in batch.to_pylist()), path)


def _sheet(raw: bytes, path: Path, names: Collection[str], header: bool) -> Table:
    """The first sheet that names a text column."""
    openpyxl = import_extra("openpyxl", "xlsx")
    _check_size(sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(raw)).infolist()), path)
    tables = []
    for sheet in openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()
        grid = [
            [str(v).upper() if isinstance(v, bool) else cell(v) for v in row]
            for row in sheet.iter_rows(values_only=True)
        ]
        tables.append(_from_grid(grid, names, header))
    return max(tables, key=lambda table: (any(squeeze(name) in names for name in table.columns), bool(table.rows)))


def read_table(path: Path, names: Collection[str], encoding: str | None, header: bool) -> Table:
    """`names` are the squeezed names by which a header row can be known."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    require(
        suffix in SUFFIXES,
        f"Cannot tell the format of {path}. Its name should end in one of: {' '.join(SUFFIXES)} (or .gz).",
    )
    try:
        raw = read_bytes(path)
        if suffix in (".parquet", ".xlsx"):
            return _parquet(raw, path) if suffix == ".parquet" else _sheet(raw, path, names, header)
    except TextsparError:
        raise
    except (OSError, EOFError, ValueError, KeyError, zlib.error, zipfile.BadZipFile) as error:
        raise TextsparError(f"Cannot read {path}: {first_line(error)}") from error
    text = decode(raw, path, encoding)
    if "json" in suffix:
        return from_records(_json_records(text, path), path)
    return _from_grid(_delimited(text, path, names), names, header)
