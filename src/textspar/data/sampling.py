"""A seeded sample of rows."""

from collections.abc import Sequence
from typing import Any, TypeVar

from textspar.core.seeding import rng_for

T = TypeVar("T", bound=tuple[Any, ...])


def sample(examples: Sequence[T], n: int | str | None, first: bool, seed: int) -> list[T]:
    if not isinstance(n, int) or n >= len(examples):
        return list(examples)
    return list(examples[:n]) if first else sorted(rng_for(seed, "sample").sample(examples, n))
