"""Lets `transformers.pipeline(..., trust_remote_code=True)` run a saved transformer behind its layers."""

import json
import zipfile
from pathlib import Path

from textspar.core import vendoring

_TASK, _MODULE, _CODE = "text-classification", "textspar_pipeline", "textspar_code.zip"
_ENTRY = {"impl": f"{_MODULE}.HardenedPipeline", "pt": ["AutoModelForSequenceClassification"], "type": "text"}


def write(folder: Path, has_layers: bool) -> None:
    """Add the pipeline to a transformer's folder. Without layers, drop the one that its config may have inherited."""
    config = json.loads((path := folder / "config.json").read_bytes())
    pipelines = {task: each for task, each in config.pop("custom_pipelines", {}).items() if each != _ENTRY}
    if has_layers:
        pipelines[_TASK] = _ENTRY
        (folder / f"{_MODULE}.py").write_bytes(Path(__file__).with_name("pipeline.py").read_bytes())
        with zipfile.ZipFile(folder / _CODE, "w") as archive:
            for name, content in vendoring.sources("textspar.models.remote.classifier").items():
                kind = zipfile.ZIP_STORED if name.endswith(".npz") else zipfile.ZIP_DEFLATED
                archive.writestr(zipfile.ZipInfo(name), content, kind)
    config |= {"custom_pipelines": pipelines} if pipelines else {}
    path.write_text(json.dumps(config, indent=2, sort_keys=True) + "\n", encoding="utf-8")
