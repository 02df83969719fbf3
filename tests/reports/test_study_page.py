"""The table that decides a study."""

from types import SimpleNamespace

import pytest

from textspar.jobs.studies import decision


def cell(defense, seed, held, **flag):
    attack = {"statuses": "h" * held + "f" * (100 - held), "accuracy_under_attack": held / 100, **flag}
    place = {"data": "sms", "model": "cnn", "defense": defense, "seed": seed}
    return {**place, "attacks": {"typos": attack}, "accuracy": 0.9, "test_rows": 500, "settings": {}, "warnings": []}


def test_bars_and_intervals_are_of_all_seeds_and_the_baseline_is_named():
    flags = [{"right_or_flagged": share, "honest_flag_rate": 0.01} for share in (0.8, 1.0)]
    cells = [cell("plain", 0, 10), cell("plain", 1, 30), cell("own", 0, 50, **flags[0]), cell("own", 1, 90, **flags[1])]
    plan = SimpleNamespace(baseline="plain", cells=[SimpleNamespace(data="sms", model="cnn", auditing={})])
    (found,) = decision.decisions(plan, cells)
    assert found.sentence == "Better than the baseline (plain) under attack: own."
    assert "on 100 rows, with 2 seeds" in found.basis
    assert [line.bar.value for line in found.lines] == pytest.approx([0.2, 0.7])
    assert found.lines[1].bar.interval == pytest.approx([0.604, 0.781], abs=1e-3)
    plan.cells[0].auditing["queries"] = 50
    assert next(decision.decisions(plan, cells)).sentence.endswith("under attack: own within 50 queries.")
    assert found.flags == ["own is right or flags the text on 90.0% under typos. It flags 1.0% of honest texts."]
