"""Word boundaries in scripts that are written without spaces."""

from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec

from textspar.core.text import UNSPACED, WORD


def _jieba(run: str) -> Iterable[str]:
    import rjieba

    return rjieba.cut(run)


def _icu(run: str) -> Iterable[str]:
    from icu4py.breakers import WordBreaker

    return WordBreaker(run, "und")


_SEGMENTERS: dict[str, tuple[str, Callable[[str], Iterable[str]]]] = {
    "jieba": ("rjieba", _jieba),
    "icu": ("icu4py", _icu),
}


@cache
def installed(name: str) -> bool:
    return find_spec(_SEGMENTERS[name][0]) is not None


def finer(source: str, spans: Iterable[tuple[int, int]], name: str) -> list[tuple[int, int]]:
    """The spans, with each that has such a script cut into its words."""
    found = []
    for start, end in spans:
        run = source[start:end]
        for word in _SEGMENTERS[name][1](run) if UNSPACED.search(run) else [run]:
            found += [(start, start + len(word))] if WORD.match(word) else []
            start += len(word)
    return found
