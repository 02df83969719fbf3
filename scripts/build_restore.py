"""Build the general tables of the restore layer.

usage: python scripts/build_restore.py DATA_FOLDER VERSION
needs: pip install anyascii==0.3.3 faker==40.83.0 pyspellchecker==0.9.1 symspellpy==6.10.1

Stored models name the version that they were made with, so a released version is never built again.
"""

import json
import sys
from pathlib import Path

import numpy as np
import restore_letters
import restore_words

TABLES = Path(__file__).parents[1] / "src/textspar/layers/restore/tables"


def as_bytes(value):
    return np.frombuffer(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(), np.uint8)


def main(folder, version):
    lists, arrays = restore_words.build(folder)
    looks, edits = restore_letters.build(folder)
    path = TABLES / f"{version}.npz"
    lists |= {"looks": looks, "edits": edits}
    np.savez_compressed(path, **{name: as_bytes(each) for name, each in lists.items()}, **arrays)
    print({name: len(each) for name, each in (lists | arrays).items()})
    print(f"{path}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
