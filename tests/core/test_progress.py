from textspar.core import progress


def test_the_time_left_leaves_out_loading_and_grows_while_nothing_ends(monkeypatch):
    time_left, now = progress._TimeLeft(), 60
    monkeypatch.setattr(progress, "monotonic", lambda: now)
    estimates = []
    for _ in range(11):
        now += 2
        time_left.count(1)
        estimates.append(time_left.seconds(100))
    assert estimates == [None] * 5 + [200] * 6
    now += 20
    assert time_left.seconds(100) == 400
