"""Searches are generators written for one example. The scheduler merges their requests into large batches."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar

from textspar.core.errors import ModelError

T = TypeVar("T")
IN_FLIGHT = 256
ROUND = 1 << 18  # characters served at a time, oldest search first, so that rows finish steadily
_AHEAD = 4  # rounds of open requests, beyond which younger searches wait
_MOST_SKIPS = 8  # rounds for which a service with work may be passed over
_PATIENCE = 5.0  # seconds without a finished search, after which half as many advance
_FEWEST = 4  # searches that advance


@dataclass(eq=False)
class Service:
    serve: Callable[[list[Any]], Sequence[Any]]
    order: int = 0  # lower goes first: helpers precede the victim, whose batches are then the largest
    waits_for: int = 0  # characters to collect before it is worth running, while others have work


class Ask(NamedTuple):
    service: Service
    items: Sequence[Any]
    size: int  # roughly, in characters


Steps = Generator[list[Ask], list[Sequence[Any]], T]


def ask(service: Service, items: Sequence[Any], item_size: int = 100) -> Steps[Sequence[Any]]:
    return (yield [Ask(service, items, len(items) * item_size)])[0] if items else []


def gather(searches: Iterable[Steps[T]]) -> Steps[list[T]]:
    """Run sub-searches in step, so that their requests share batches."""
    running: list[tuple[int, Steps[T], Any]] = [(index, steps, None) for index, steps in enumerate(searches)]
    results: dict[int, T] = {}
    while running:
        waiting = []
        for index, steps, answers in running:
            try:
                waiting.append((index, steps, steps.send(answers)))
            except StopIteration as end:
                results[index] = end.value
        replies = iter((yield [each for _, _, asks in waiting for each in asks]) if waiting else ())
        running = [(index, steps, list(islice(replies, len(asks)))) for index, steps, asks in waiting]
    return [results[index] for index in range(len(results))]


@dataclass(eq=False)
class _Task(Generic[T]):
    steps: Steps[T]
    asks: dict[int, Ask] = field(default_factory=dict)  # still open
    answers: Any = None
    error: ModelError | None = None


def _serve(service: Service, takers: list[tuple[_Task[T], int]]) -> None:
    """If the model fails, halve the requests until the searches that it fails on stand alone."""
    try:
        replies = iter(service.serve(list(chain.from_iterable(task.asks[slot].items for task, slot in takers))))
    except ModelError as error:
        if all(task is takers[0][0] for task, _ in takers):
            takers[0][0].error = error
        else:
            _serve(service, takers[: len(takers) // 2])
            _serve(service, takers[len(takers) // 2 :])
        return
    for task, slot in takers:
        task.answers[slot] = list(islice(replies, len(task.asks.pop(slot).items)))


def _next_round(
    tasks: list[_Task[T]], skips: Counter[Service], round_size: int
) -> tuple[Service, list[tuple[_Task[T], int]]]:
    """`skips` counts the rounds that each service has waited, so that a search never waits for slower ones to end."""
    sizes: dict[Service, int] = {}
    takers: dict[Service, list[tuple[_Task[T], int]]] = {}
    for task in tasks:
        for slot, (service, _, size) in task.asks.items():
            if sizes.setdefault(service, 0) < round_size:
                sizes[service] += size
                takers.setdefault(service, []).append((task, slot))
    overdue = [service for service in sizes if skips[service] >= _MOST_SKIPS]
    service = min(overdue or sizes, key=lambda service: (sizes[service] < service.waits_for, service.order))
    skips.update(sizes.keys())
    del skips[service]
    return service, takers[service]


class _Focus:
    """How many of the oldest searches advance.

    Slow searches that advance in step all end at the very end, and a run that is killed before then has saved nothing.
    So while none ends, ever fewer advance. That changes their order and their batches, but not what they ask.
    """

    def __init__(self, widest: int) -> None:
        self._width, self._widest, self._since = widest, widest, monotonic()

    def one_ended(self) -> None:
        self._width, self._since = min(self._width + max(self._width // 4, 1), self._widest), monotonic()

    def width(self, reached: int) -> int:
        """`reached` is how many searches the present round has got to."""
        if monotonic() - self._since > _PATIENCE:
            halved = max(min(self._width, reached) // 2, _FEWEST)
            self._width, self._since = min(halved, self._widest), monotonic()
        return self._width


def _advance(task: _Task[T]) -> None:
    """Run a search up to its next request. Raises StopIteration when it ends."""
    if task.asks and not task.error:
        return
    asks = task.steps.throw(task.error) if task.error else task.steps.send(task.answers)
    while not any(each.items for each in asks):
        asks = task.steps.send([[] for _ in asks])
    task.asks = {slot: each for slot, each in enumerate(asks) if each.items}
    task.answers, task.error = [[] for _ in asks], None


def run(
    searches: Iterable[Steps[T]], in_flight: int = IN_FLIGHT, round_size: int = ROUND, until: Callable[[], bool] = bool
) -> Iterator[T]:
    """Yield each search's result as it ends. A finished slot is refilled at once.

    Once `until()` is true, the searches that have not ended are dropped.
    """
    queue = iter(searches)
    tasks: list[_Task[T]] = []
    skips, focus = Counter[Service](), _Focus(in_flight)
    while True:
        asking = waiting = 0  # so many of the oldest have requests open, of so many characters
        while asking < focus.width(asking or len(tasks)) and waiting < _AHEAD * round_size:
            if until():
                return
            if asking == len(tasks):
                steps = next(queue, None)
                if steps is None:
                    break
                tasks.append(_Task(steps))
            try:
                _advance(tasks[asking])
            except StopIteration as end:
                del tasks[asking]
                focus.one_ended()
                yield end.value
            else:
                waiting += sum(each.size for each in tasks[asking].asks.values())
                asking += 1
        if not tasks:
            return
        _serve(*_next_round(tasks[:asking], skips, round_size))


def run_one(steps: Steps[T]) -> T:
    return next(run([steps]))
