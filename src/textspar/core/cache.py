"""A bounded cache."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")
T = TypeVar("T")


class Cache(Generic[K, V]):
    """Keeps at least the `size` most recently used entries, and at most twice as many."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.new: dict[K, V] = {}
        self.old: dict[K, V] = {}

    def get(self, key: K) -> V | None:
        value = self.new.get(key)
        if value is None:
            value = self.old.get(key)
            if value is not None:
                self[key] = value
        return value

    def made(self, key: K, make: Callable[[], V]) -> V:
        """The value under a key, which is made and kept if there is none."""
        value = self.get(key)
        if value is None:
            value = self[key] = make()
        return value

    def through(self, compute: Callable[[list[T]], Sequence[V]], items: Sequence[T], keys: Sequence[K]) -> list[V]:
        """The value of each item, which is kept under its key. Those that are missing are computed together, once."""
        known = {key: value for key in keys if (value := self.get(key)) is not None}
        missing = {key: item for key, item in zip(keys, items, strict=True) if key not in known}
        if missing:
            for key, value in zip(missing, compute(list(missing.values())), strict=True):
                known[key] = self[key] = value
        return [known[key] for key in keys]

    def __setitem__(self, key: K, value: V) -> None:
        if len(self.new) >= self.size:
            self.new, self.old = {}, self.new
        self.new[key] = value
