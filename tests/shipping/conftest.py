import sys
import zipfile
from importlib import import_module
from itertools import count

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import ROWS

import textspar

_NUMBERS = count()


@pytest.fixture
def fitted():
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(*zip(*ROWS, strict=True))


@pytest.fixture(scope="module")
def ship(tmp_path_factory):
    """Exports a model and unpacks its wheel on the import path. Gives export's result and the package's model."""
    site = tmp_path_factory.mktemp("site")
    sys.path.append(str(site))

    def run(model, **options):
        name = f"shipped_{next(_NUMBERS)}"
        result = textspar.export(model, name=name, out=site / "dist", **{"n": 3} | options)
        with zipfile.ZipFile(result["wheel"]) as wheel:
            wheel.extractall(site)
        sys.path_importer_cache.pop(str(site), None)
        return result, import_module(name).load()

    run.site = site
    yield run
    sys.path.remove(str(site))
