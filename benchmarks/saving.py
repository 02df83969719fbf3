"""Keeps a benchmark's figures in benchmarks/results/, from which `make figures` fills the manual."""

import json
import subprocess
from pathlib import Path

from cases import hardware

FOLDER = Path(__file__).parent / "results"


def save(name, part, figures):
    """Replace one part of NAME.json, and note under `runs` which commit and processor measured it."""
    path = FOLDER / f"{name}.json"
    saved = json.loads(path.read_bytes()) if path.exists() else {"runs": {}}
    commit = subprocess.check_output(["git", "-C", FOLDER.parent, "rev-parse", "--short", "HEAD"], text=True).strip()
    saved["runs"][part], saved[part] = {"commit": commit, "hardware": hardware()}, figures
    FOLDER.mkdir(exist_ok=True)
    path.write_text(json.dumps(saved, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    print(part, json.dumps(figures, indent=1))
