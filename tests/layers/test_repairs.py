"""New `normalize` and `spelling` layers spare honest text, and stored ones read as they always did."""

from textspar.layers.normalize import Normalizer
from textspar.layers.spelling import Speller
from textspar.training.defenses.base import Training
from textspar.training.defenses.normalize import Normalize
from textspar.training.defenses.spelling import Spelling

RUN = Training(None, [], keep=["Wonderfl", "Cоре"])


def test_normalize():
    new = Normalize().layer(RUN)
    assert new.rewrite("Сорок рук, OK", None) == "Сорок рук, OK"
    assert new.rewrite("Сорок, OK", None) == "Сорок, OK"
    assert new.rewrite("a сор", None) == "a cop"
    assert new.rewrite("call a сор now, Cоре", None) == "call a cop now, Cоре"
    assert Normalizer(new.twins).rewrite("Сорок рук, OK", None) == "Copok pyk, OK"


def test_spelling():
    new = Spelling().layer(RUN)
    honest = "Priya, https, kys, I'm wonderfl at www.exmple.com/frree, @terirble"
    assert new.rewrite(f"{honest} terirble", None) == f"{honest} terrible"
    assert Speller(new.vocabulary, 3).rewrite("Priya, https, kys, I'm", None) == "Prima, http, keys, Ism"
