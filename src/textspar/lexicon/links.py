"""Links and addresses, which stop working if one character changes."""

from functools import lru_cache

import regex

from textspar.core.text import Text

_REST = r"""[^\s<>"“”，。、；！？（）「」]*(?<![.,;:!?'’])"""  # up to the punctuation of the sentence around it
_NAME = r"\p{Latin}0-9_\-"
_HOST = rf"(?<![{_NAME}])(?:[{_NAME}]{{1,63}}\.){{1,8}}"
# Without a scheme or a path, only endings that are not English words: "fine.it was" is a missing space.
_ENDINGS = "com|org|net|edu|gov|info|biz|io|co|ai|app|dev|ly|tv|xyz|eu|uk|de|fr|es|nl|ru|cn|jp|br|au|ca|ch|pl"

LINK = regex.compile(
    rf"""
      (?: [a-z][a-z0-9+]{{1,15}}:// | (?<![a-z0-9]) (?: www\. | mailto: | tel:(?=[+\d]) ) ) {_REST}
    | (?<![{_NAME}.%+']) [{_NAME}.%+']{{1,64}} @ [{_NAME}]{{1,63}} (?: \.[{_NAME}]{{1,63}} ){{1,8}}
    | {_HOST} (?: [a-z]{{2,24}} (?=(?::\d+)?/) | (?:{_ENDINGS}) (?![a-z0-9-]) ) (?::\d+)? (?: [/?\#] {_REST} )?
    | (?<![\d.]) \d{{1,3}} (?: \.\d{{1,3}} ){{3}} (?!\d) (?::\d+)? (?: / {_REST} )?
    """,
    regex.IGNORECASE | regex.VERBOSE,
)
"""Web links, with or without a scheme; e-mail addresses; IPv4 addresses."""

_HANDLE = regex.compile(r"(?<!\w)@\w+")


@lru_cache(256)
def _addresses(source: str) -> frozenset[int]:
    """The offsets of their characters."""
    matches = (match for pattern in (LINK, _HANDLE) for match in pattern.finditer(source))
    return frozenset(offset for match in matches for offset in range(*match.span()))


def in_address(text: Text, position: int) -> bool:
    """Whether the original's word is part of a link, an address or a handle such as @name."""
    return not _addresses(text.source).isdisjoint(range(*text.spans[position]))
