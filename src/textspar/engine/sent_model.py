"""Carries a model that is the user's `file.py:name` or pickle to a worker on another machine."""

import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from textspar.core import specs


def _imported_from(folder: Path) -> list[Path]:
    """The modules that this process has found in the folder, as a model's file finds its neighbours."""
    found = []
    for name, module in list(sys.modules.items()):
        place, file = str(folder.joinpath(*name.split("."))), getattr(module, "__dict__", {}).get("__file__")
        if name.partition(".")[0] != "textspar" and file in (f"{place}.py", os.path.join(place, "__init__.py")):
            found.append(Path(file))
    return found


@dataclass(frozen=True)
class SentModel:
    folder: str  # on the user's machine
    spec: str  # within it
    files: dict[str, bytes]

    @classmethod
    def pack(cls, spec: str) -> "SentModel | None":
        """None for a model that is not a file."""
        script = specs.user_file(spec)
        if not os.path.isfile(script or spec):
            return None
        path = script.resolve() if script else Path(spec).absolute()
        sent = [path, *_imported_from(path.parent)] if script else [path]
        files = {each.relative_to(path.parent).as_posix(): each.read_bytes() for each in sent if each.is_file()}
        return cls(str(path.parent), path.name + (spec[spec.rindex(".py:") + 3 :] if script else ""), files)

    def unpack(self) -> str:
        """The model's name here. Where this machine has the same files they are used, for the data beside them."""
        folder = Path(self.folder)
        if not all(
            os.path.isfile(folder / name) and (folder / name).read_bytes() == sent for name, sent in self.files.items()
        ):
            folder = Path(tempfile.mkdtemp(prefix="textspar-"))
            for name, sent in self.files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(sent)
        return os.path.join(folder, self.spec)
