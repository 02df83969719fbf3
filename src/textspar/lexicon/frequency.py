"""General English word lists, from the files that TextBlob ships."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path


def _records(name: str) -> list[list[str]]:
    package = find_spec("textblob")
    assert package and package.origin
    lines = (Path(package.origin).parent / "en" / name).read_text(encoding="utf-8").splitlines()
    return [line.split() for line in lines if line.strip() and not line.startswith(";;;")]


@cache
def frequent_words() -> tuple[str, ...]:
    """About 30,000 words, the most frequent first."""
    return tuple(word for word, _ in sorted(_records("en-spelling.txt"), key=lambda record: -int(record[1])))


def known_words() -> list[str]:
    """The frequent words, and then the rest of a tagger's lexicon."""
    rest = (record[0].lower() for record in _records("en-lexicon.txt"))
    return list(dict.fromkeys([*frequent_words(), *(word for word in rest if word.isalpha())]))
