"""Copies of this process, one for each core. They are forked, so they start at once and share what it has loaded.

A worker never reports a failure: it ends, and the caller does what is left itself. So an error is raised where it
would be without workers, and a worker that was killed loses nothing.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Generic, TypeVar

import joblib
import psutil
import threadpoolctl

T = TypeVar("T")
_STUCK = 30.0  # seconds. A lock that another thread held at the fork is never released in the copy
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of cgroups, by its controller: the file of the limit, and the memory that cannot be reclaimed.
_MEMORY = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def can_fork() -> bool:
    """Only on Linux is it safe. A process that is itself a worker of some pool starts none."""
    return sys.platform == "linux" and multiprocessing.parent_process() is None


def cores() -> int:
    """Within the affinity, a container's quota, and OMP_NUM_THREADS, by which Ray and others share out a machine."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(joblib.cpu_count(), int(allowed)) if allowed.isdecimal() else joblib.cpu_count()


def free_memory() -> int:
    """In bytes: the least that is left of the machine's, and of each limit that this process is under."""
    free = [psutil.virtual_memory().available]
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller not in _MEMORY:
            continue
        (limit, held), own = _MEMORY[controller], Path(group.lstrip("/"))
        for folder in (_GROUPS / controller / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):  # it has no limit, or is outside the container
                used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                free.append(int((folder / limit).read_text()) - int(used[held]))
    return min(free)


def _live(work: Callable[[Any, list[int]], Iterable[object]], pipe: Connection) -> None:
    """As long as the parent does. The work gets a new thread, since this one's OpenMP pool did not survive the fork."""
    gc.freeze()  # a collection would write to every shared object, and so copy it
    sys.stderr = sys.__stderr__  # and not the parent's progress bar
    parent = multiprocessing.parent_process()
    try:
        threading.Thread(target=_serve, args=(work, pipe), daemon=True).start()
        assert parent
        parent.join()
    finally:
        os._exit(0)


def _serve(work: Callable[[Any, list[int]], Iterable[object]], pipe: Connection) -> None:
    """After the results of each share it sends None."""
    try:
        os.environ.update(_ONE_THREAD, TOKENIZERS_PARALLELISM="false")
        threadpoolctl.threadpool_limits(1)
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(1)
        with joblib.parallel_config(backend="sequential"):
            while True:
                for result in work(*pipe.recv()):
                    pipe.send(result)
                pipe.send(None)
    finally:
        os._exit(1)


def _half(numbers: list[int]) -> list[int]:
    """Takes it out of the list. Shares start large, for large batches, and end small, so that workers end together."""
    share = numbers[: (len(numbers) + 1) // 2]
    del numbers[: len(share)]
    return share


class _Worker:
    def __init__(self, work: Callable[[Any, list[int]], Iterable[object]]) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(target=_live, args=(work, theirs), daemon=True)
        self._seconds = -1.0
        with theirs:
            self.process.start()

    def is_stuck(self) -> bool:
        """Whether it has not computed at all since this was last asked."""
        before, self._seconds = self._seconds, sum(psutil.Process(self.process.pid).cpu_times())
        return before == self._seconds

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


class WorkerPool(Generic[T]):
    """None runs until `start`, and none outlives `stop` or this process.

    Args:
        work: Gives the results of a job on some numbered items.
    """

    def __init__(self, work: Callable[[Any, list[int]], Iterable[T]]) -> None:
        self._work, self._spare = work, 0
        self.running: list[_Worker] = []

    def start(self, count: int, spare: int = 0) -> None:
        """As many as the system allows, but never just one. While under `spare` bytes are free, they end in turn."""
        self._spare = spare
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # they inherit that: Ctrl-C is for us alone
        try:
            with suppress(OSError):
                for _ in range(count if count > 1 else 0):
                    self.running.append(_Worker(self._work))
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def stop(self) -> None:
        for worker in self.running:
            worker.process.kill()
        while self.running:
            self.running.pop().stop()

    def spread(self, job: object, numbers: Sequence[int]) -> Iterator[T]:
        """Results as they come, which may not be all.

        An item goes to the same worker in every job, for its caches, unless another has run out of its own.
        """
        count = len(self.running)
        queues = {worker: [each for each in numbers if each % count == at] for at, worker in enumerate(self.running)}
        busy: dict[Any, _Worker] = {}

        def hand_out(worker: _Worker) -> None:
            share = _half(queues[worker] or max(queues.values(), key=len))
            if share:
                busy[worker.pipe] = worker
                with suppress(OSError):  # that it has died shows on reading
                    worker.pipe.send((job, share))

        for worker in self.running:
            hand_out(worker)
        while busy:
            ready: list[Any] = wait(list(busy), _STUCK)
            for worker in () if ready else filter(_Worker.is_stuck, busy.values()):
                worker.process.kill()
            for pipe in ready:
                try:
                    result = pipe.recv()
                except (EOFError, OSError):
                    self._dismiss(busy.pop(pipe))
                    continue
                if result is not None:
                    yield result
                elif free_memory() < self._spare:
                    self._dismiss(busy.pop(pipe))
                else:
                    hand_out(busy.pop(pipe))

    def _dismiss(self, worker: _Worker) -> None:
        worker.stop()
        self.running.remove(worker)
