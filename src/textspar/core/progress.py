"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, ProgressColumn, Task, TextColumn, TimeElapsedColumn
from rich.text import Text

from textspar.core.text import visible

_FEWEST = 5  # steps from which a pace is told


class _TimeLeft(ProgressColumn):
    """At the pace of all the time so far, since easy rows end first. It grows while no step ends."""

    def __init__(self, paused: Callable[[], float]) -> None:
        super().__init__()
        self._paused, self._since, self._steps = paused, monotonic() - paused(), 0

    def count(self, steps: int) -> None:
        self._steps += steps

    def seconds(self, left: float) -> int | None:
        worked = monotonic() - self._paused() - self._since
        return round(worked * left / self._steps) if self._steps >= _FEWEST else None

    def render(self, task: Task) -> Text:
        seconds = self.seconds(task.remaining) if task.remaining else None
        return Text("" if seconds is None else f"about {timedelta(seconds=seconds)} left", "progress.remaining")


@contextmanager
def bar(
    title: str, total: int, done: int = 0, show: bool = True, paused: Callable[[], float] = float
) -> Iterator[Callable[..., None]]:
    """Gives a function to call after each step, or with a number of steps.

    `paused` counts the seconds of work that will not recur, such as loading a model.
    """
    time_left = _TimeLeft(paused)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        TimeElapsedColumn(),
        time_left,
    )
    with Progress(
        *columns, console=Console(stderr=True), disable=not show, refresh_per_second=2, redirect_stdout=False
    ) as progress:
        task = progress.add_task(visible(title), total=total, completed=done, note="")

        def advance(steps: int = 1, note: str = "", timed: bool = True) -> None:
            """`note` says what was found so far. Steps that took no work are not `timed`."""
            if timed:
                time_left.count(steps)
            progress.update(task, advance=steps, note=note)

        yield advance


@contextmanager
def waiting(title: str, show: bool = True) -> Iterator[None]:
    """On a terminal, a line for as long as some work of unknown length takes."""
    console = Console(stderr=True)
    columns = TextColumn(title), TimeElapsedColumn()
    hidden = not (show and console.is_terminal)
    with Progress(
        *columns, console=console, disable=hidden, refresh_per_second=2, redirect_stdout=False, transient=True
    ) as progress:
        progress.add_task(title, total=None)
        yield
