import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import ROWS, make_transformer, write_csv

from textspar.cli import GC_THRESHOLDS, main

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(*GC_THRESHOLDS)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["TEXTSPAR_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("TEXTSPAR_TEST_DATA"):
        pytest.skip("TEXTSPAR_TEST_DATA does not name a folder of public data sets")
    return Path(os.environ["TEXTSPAR_TEST_DATA"])


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Folders of tiny models with random weights, by architecture."""
    folder = tmp_path_factory.mktemp("tiny")
    kinds = ("bert", "distilbert", "roberta", "masked", "gpt2")
    return {kind: str(make_transformer(kind, folder / kind)) for kind in kinds}


@pytest.fixture(scope="session")
def reviews(tmp_path_factory):
    return str(write_csv(tmp_path_factory.mktemp("data") / "reviews.csv", ROWS))


@pytest.fixture(scope="session")
def trained(tiny, tmp_path_factory):
    """A tiny BERT that has learnt ROWS."""
    import textspar

    out = tmp_path_factory.mktemp("trained") / "bert"
    result = textspar.harden(
        tiny["bert"], ROWS, "none", out=out, epochs=12, patience=12, learning_rate=3e-3, batch_size=16
    )
    assert result["metrics"]["accuracy"] > 0.9
    return str(out)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process, and gives (exit status, output, errors)."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["textspar", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run
