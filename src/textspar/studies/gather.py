"""Makes the studies' data folder from the published sources. A file gets its name once it has passed its checks."""

import csv
import gzip
import hashlib
import io
import json
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import httpx

from textspar.core.errors import TextsparError, first_line, require, unknown
from textspar.core.files import write_atomically
from textspar.studies.public_data import SETS, Download, PublicSet

_UNREADABLE = (ValueError, LookupError, EOFError, csv.Error, zlib.error, tarfile.TarError, zipfile.BadZipFile)
_OTHER_ROWS = "Its rows are not those of the stored results."


class Gathered(NamedTuple):
    file: str
    state: Literal["made", "present", "failed"]
    note: str


def rows_checksum(name: str, content: str) -> str:
    """SHA-256 of a table's rows, or a JSON object's entries. Their order, quoting and spacing do not count."""
    if name.endswith(".json.gz"):
        rows = [[word, *others] for word, others in dict(json.loads(content)).items()]
    else:
        rows = [[" ".join(cell.split()) for cell in row] for row in csv.reader(io.StringIO(content, newline=""))]
    return hashlib.sha256(json.dumps(sorted(rows)).encode()).hexdigest()


def _fetch(download: Download, target: Path, mirror: str | None) -> Path:
    url = f"{mirror.rstrip('/')}/{download.url.partition('://')[2]}" if mirror else download.url
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=60) as response, target.open("wb") as file:
            require(response.is_success, f"Cannot download {url}: the server answered {response.status_code}.")
            file.writelines(response.iter_bytes())
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise TextsparError(f"Cannot download {url}: {first_line(error)}") from error
    if download.checksum:
        algorithm, _, expected = download.checksum.partition(":")
        with target.open("rb") as saved:
            checked = io.BytesIO(saved.read(download.checked)) if download.checked else saved
            found = hashlib.file_digest(checked, algorithm).hexdigest()
        require(found == expected, f"{url} is not the published file: its {algorithm} is {found}, not {expected}.")
    return target


def _contents(source: PublicSet, folder: Path, mirror: str | None) -> dict[str, str]:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".downloads-", dir=folder) as scratch:
        paths = [_fetch(each, Path(scratch, str(at)), mirror) for at, each in enumerate(source.downloads)]
        try:
            return dict(zip(source.files, source.make(*paths), strict=True))
        except _UNREADABLE as error:
            raise TextsparError(f"The download does not have its published form: {first_line(error)}") from error


def _matches(name: str, content: bytes, checksum: str) -> bool:
    try:
        return rows_checksum(name, gzip.decompress(content).decode()) == checksum
    except (*_UNREADABLE, TypeError, gzip.BadGzipFile):
        return False


def _present(folder: Path, name: str, checksum: str | None) -> Gathered:
    if checksum and not _matches(name, (folder / name).read_bytes(), checksum):
        return Gathered(name, "failed", f"{_OTHER_ROWS} It was left as it is: move it away to have it made.")
    return Gathered(name, "present", "Its rows match." if checksum else "Its rows have no checksum.")


def _save(folder: Path, name: str, checksum: str | None, content: str) -> Gathered:
    packed = gzip.compress(content.encode(), 6, mtime=0)  # the same bytes each time, since studies know files by them
    if checksum and not _matches(name, packed, checksum):
        write_atomically(folder / f"{name}.unchecked", packed)
        return Gathered(name, "failed", f"{_OTHER_ROWS} It is saved as {name}.unchecked.")
    write_atomically(folder / name, packed)
    return Gathered(name, "made", "Its rows match." if checksum else "Its download matches; its rows have no checksum.")


def gather(folder: Path, names: Sequence[str] = (), mirror: str | None = None) -> Iterator[Gathered]:
    """Make the missing files of these sets, or of all, and check the others. A set that fails stops no other."""
    for name in sorted(set(names) - SETS.keys()):
        raise unknown("data set", name, SETS)
    require(folder.is_dir() or not folder.exists(), f"{folder} is a file, not a folder.")
    for source in (SETS[name] for name in dict.fromkeys(names or SETS)):
        missing = [name for name in source.files if not (folder / name).exists()]
        yield from (_present(folder, name, checksum) for name, checksum in source.files.items() if name not in missing)
        try:
            contents = _contents(source, folder, mirror) if missing else {}
        except TextsparError as error:
            yield from (Gathered(name, "failed", str(error)) for name in missing)
            continue
        for name in missing:
            saved = _save(folder, name, source.files[name], contents[name])
            yield saved._replace(note=f"{saved.note} Terms: {source.terms}.")
