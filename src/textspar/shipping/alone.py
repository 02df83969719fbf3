"""A script that asks an exported package about some texts, where nothing but its requirements can be imported.

It is given a JSON file of questions, and writes its answers over them.
"""

import json
import sys
import time
from importlib import import_module
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec, PathFinder
from pathlib import Path
from typing import Any


def _allow_only(modules: set[str]) -> None:
    class Finder(PathFinder):
        @classmethod
        def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
            allowed = fullname.partition(".")[0] in modules or fullname.startswith("_sysconfigdata")
            return super().find_spec(fullname, path, target) if allowed else None

    sys.meta_path[:] = [BuiltinImporter, FrozenImporter, Finder]


def _seconds(function: Any, *arguments: Any) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def main(file: Path) -> None:
    asked = json.loads(file.read_bytes())
    sys.path[:] = asked["path"]
    _allow_only({asked["name"], *asked["modules"]})
    start = time.perf_counter()
    model = import_module(asked["name"]).load()
    model.predict(asked["groups"][0][-1:])
    answers = {"startup": time.perf_counter() - start}
    # Timed first, since the layers remember the words that they have met.
    latencies = [_seconds(model.predict, [text]) for text in asked["timed"]]
    rows: list[Any] = []
    for texts in asked["groups"]:
        scores, classes = model.classifier.serve(texts, asked["seed"])
        rows += zip(scores.tolist(), classes.tolist(), model.read(texts), map(bool, model.flagged(texts)), strict=True)
    file.write_text(json.dumps({**answers, "latencies": latencies, "rows": rows}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
