"""Counts the texts that a model is asked about, up to a limit."""

import threading

from textspar.core.errors import ModelError

SPENT = "--total-queries is spent."


class Meter:
    def __init__(self, limit: int | None = None, calls: int = 0) -> None:
        self.limit, self.calls = limit, calls
        self.refused = False
        self._lock = threading.Lock()

    @property
    def left(self) -> int:
        return 1 << 62 if self.limit is None else max(self.limit - self.calls, 0)

    def spend(self, count: int) -> None:
        """Call it before asking. The error is a model's, so it ends only the searches that cannot go on."""
        with self._lock:
            if count > self.left:
                self.refused = True
                raise ModelError(SPENT)
            self.calls += count
