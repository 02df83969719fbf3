"""Build the compact WordNet table that ships in the wheel.

usage: python scripts/build_wordnet.py WORDNET_FOLDER
"""

import gzip
import json
import sys
from collections import defaultdict
from pathlib import Path

from wordnet_files import read_irregular, read_senses, read_synsets

TABLES = Path(__file__).parent.parent / "src/textspar/lexicon/tables"


def main(folder: Path) -> None:
    synsets, senses = read_synsets(folder), read_senses(folder)
    used = sorted({key for lemmas in senses.values() for keys in lemmas.values() for key in keys})
    number = {key: index for index, key in enumerate(used)}

    # An adjective satellite takes the side of its head, so "superb" opposes "awful" as "good" opposes "bad".
    def head(key: str) -> str:
        return synsets[key].related("&")[0] if synsets[key].satellite else key

    sides: dict[str, set[str]] = defaultdict(set)
    opposites: dict[str, set[str]] = defaultdict(set)
    for key in used:
        for other in synsets[head(key)].related("!"):
            for name in synsets[key].names:
                if "_" not in name:
                    sides[name.lower()].add(head(key))
                    opposites[name.lower()].add(other)
    side = {key: index for index, key in enumerate(sorted(set().union(*sides.values(), *opposites.values())))}

    def numbers(keys: list[str], table: dict[str, int]) -> str:
        return " ".join(str(table[key]) for key in keys)

    table = {
        "synsets": [" ".join(name for name in synsets[key].names if "_" not in name) for key in used],
        "senses": {p: {lemma: numbers(keys, number) for lemma, keys in lemmas.items()} for p, lemmas in senses.items()},
        "irregular": read_irregular(folder),
        "sides": {name: numbers(sorted(keys), side) for name, keys in sides.items()},
        "opposites": {name: numbers(sorted(keys), side) for name, keys in opposites.items()},
    }
    (TABLES / "wordnet.json.gz").write_bytes(gzip.compress(json.dumps(table, separators=(",", ":")).encode(), mtime=0))
    notice = [line for line in (folder / "data.adv").read_text().splitlines() if line.startswith(" ")]
    (TABLES / "WORDNET-LICENSE").write_text("".join(line.strip().partition(" ")[2] + "\n" for line in notice))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
