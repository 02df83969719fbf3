"""Read WordNet 3.0's database files (Debian: wordnet-base), for the two build scripts."""

from dataclasses import dataclass
from pathlib import Path

PARTS = {"noun": "n", "verb": "v", "adj": "a", "adv": "r"}


@dataclass
class Synset:
    part: str
    satellite: bool
    names: list[str]
    pointers: list[tuple[str, str, int, int]]  # symbol, synset key, from-name, to-name (0: the whole synset)

    def related(self, symbol: str) -> list[str]:
        return [key for kind, key, _, _ in self.pointers if kind == symbol]


def _records(path: Path) -> list[list[str]]:
    return [line.partition("|")[0].split() for line in path.read_text().splitlines() if not line.startswith(" ")]


def read_synsets(folder: Path) -> dict[str, Synset]:
    synsets = {}
    for name, part in PARTS.items():
        for cells in _records(folder / f"data.{name}"):
            end = 4 + 2 * int(cells[3], 16)
            names = [cell.partition("(")[0] for cell in cells[4:end:2]]
            links = [cells[start : start + 4] for start in range(end + 1, end + 1 + 4 * int(cells[end]), 4)]
            pointers = [(s, p.replace("s", "a") + at, int(ends[:2], 16), int(ends[2:], 16)) for s, at, p, ends in links]
            synsets[part + cells[0]] = Synset(part, cells[2] == "s", names, pointers)
    return synsets


def read_senses(folder: Path) -> dict[str, dict[str, list[str]]]:
    """Part of speech -> one-word lemma -> its synsets, most frequent sense first."""
    return {
        part: {
            cells[0]: [part + offset for offset in cells[-int(cells[2]) :]]
            for cells in _records(folder / f"index.{name}")
            if "_" not in cells[0]
        }
        for name, part in PARTS.items()
    }


def read_irregular(folder: Path) -> dict[str, dict[str, list[str]]]:
    return {
        part: {cells[0]: cells[1:] for cells in _records(folder / f"{name}.exc") if "_" not in cells[0]}
        for name, part in PARTS.items()
    }
