from textspar.core import progress


def test_the_time_left_leaves_out_loading_and_grows_while_nothing_ends(monkeypatch):
    now, loading = 7, 3
    monkeypatch.setattr(progress, "monotonic", lambda: now)
    time_left, estimates = progress._TimeLeft(lambda: loading), []
    now, loading = now + 60, loading + 60
    for _ in range(10):
        now += 2
        time_left.count(1)
        estimates.append(time_left.seconds(100))
    assert estimates == [None] * 4 + [200] * 6
    now += 20
    assert time_left.seconds(100) == 400
