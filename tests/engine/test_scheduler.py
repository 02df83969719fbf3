from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textspar.core.errors import ModelError
from textspar.engine import scheduler

POISON = 13
# A search is a list of steps, a step a list of requests, and a request (service, items, size).
REQUESTS = st.tuples(st.integers(0, 2), st.lists(st.integers(0, 20), max_size=3), st.sampled_from([0, 50, 1 << 23]))
SEARCHES = st.lists(st.lists(st.lists(REQUESTS, max_size=3), max_size=3), max_size=12)


def service(factor, **more):
    def serve(items):
        assert items
        if POISON in items:
            raise ModelError("poison")
        return [factor * item for item in items]

    return scheduler.Service(serve, **more)


SERVICES = [service(0, order=1), service(1, waits_for=500), service(2, order=2)]


def search(number, steps):
    answers = []
    for step in steps:
        try:
            answers.append((yield [scheduler.Ask(SERVICES[at], items, size) for at, items, size in step]))
        except ModelError:
            answers.append("failed")
    return number, answers


def expected(steps):
    return [
        "failed" if any(POISON in items for _, items, _ in step) else [[at * i for i in items] for at, items, _ in step]
        for step in steps
    ]


@given(SEARCHES, st.integers(1, 5))
def test_every_search_ends_once_with_its_own_answers(searches, in_flight):
    ended = list(scheduler.run((search(*each) for each in enumerate(searches)), in_flight))
    assert sorted(ended, key=lambda pair: pair[0]) == list(enumerate(map(expected, searches)))


@pytest.mark.parametrize("asking", [(), (0,), (3000,)])
def test_thousands_of_searches_that_ask_nothing(asking):
    searches = (search(number, [[(1, [1], 1)]] * (number in asking)) for number in range(4100))
    assert Counter(number for number, _ in scheduler.run(searches)) == Counter(range(4100))


def repeated(name, at, rounds, served):
    for _ in range(rounds):
        yield [scheduler.Ask(SERVICES[at], [1], 1)]
        served.append(name)
    return name


@pytest.mark.parametrize(("quick", "slow"), [(1, 2), (2, 0)])
def test_a_search_ends_without_waiting_for_slower_ones(quick, slow):
    served = []
    ended = scheduler.run([repeated("slow", slow, 1000, served), repeated("quick", quick, 1, served)])
    assert (next(ended), len(served) < 20) == ("quick", True)


def test_slow_searches_end_one_after_another(monkeypatch):
    served = []
    monkeypatch.setattr(scheduler, "monotonic", lambda: len(served) / 10)  # each step takes 0.1 seconds
    ends = [len(served) for _ in scheduler.run(repeated(number, 0, 100, served) for number in range(50))]
    assert ends[0] < ends[-1] / 5
    assert ends[24] < ends[-1] * 0.7


def test_searches_that_are_slow_between_their_requests_do_not_all_begin_first(monkeypatch):
    served = []
    monkeypatch.setattr(scheduler, "monotonic", lambda: len(served) * 2)  # each step takes 2 seconds
    next(scheduler.run(repeated(number, 0, 2, served) for number in range(200)))
    assert len(served) < 30


def test_searches_with_large_requests_end_in_turn_and_younger_ones_wait():
    begun, served = [], []

    def costly(number):
        begun.append(number)
        for _ in range(5):
            yield [scheduler.Ask(SERVICES[0], [1], 100)]
            served.append(number)
        return number, len(begun), len(served)

    ended = list(scheduler.run(map(costly, range(40)), round_size=100))
    assert [(number, steps) for number, _, steps in ended] == [(number, 5 * number + 5) for number in range(40)]
    assert ended[0][1] < 10
