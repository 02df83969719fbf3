import numpy as np
from support import ROWS

import textspar


def test_a_package_reads_and_answers_as_its_stable_model(fitted, ship, tmp_path):
    textspar.harden(fitted, ROWS, ["restore", "stable:words=500"], out=tmp_path / "m")
    (_, shipped), model = ship(tmp_path / "m"), textspar.load(tmp_path / "m")
    texts = ["a lvoely st0ry", "the flim was tеrrrible", "Xqzzv", ""]
    assert shipped.read(texts) == model.read(texts) == ["a lovely story", "the film was terrible", "_", ""]
    assert np.allclose(shipped.predict_proba(texts), model.predict_proba(texts))
