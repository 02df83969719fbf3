"""What a text shows to a person, and what it hides from one."""

import re
from typing import NamedTuple

import regex

_UNSEEN = r"[\p{DI}\p{Cc}--[\s\x80-\x9f]]"  # the last are mostly quotes and dashes, wrongly decoded
_JOINING = r"[\p{L}\p{M}--[\p{Latin}\p{Greek}\p{Cyrillic}\p{Han}\p{Hangul}\p{Common}\u0300-\u036f\p{DI}]]"
_BRITISH_FLAGS = "|".join("".join(chr(0xE0000 + ord(each)) for each in code) for code in ("gbeng", "gbsct", "gbwls"))
# An unseen character at its job: in an emoji, in a letter's variant, between joined letters, or between two flags.
_AT_WORK = (
    rf"(?<=🏴)(?:{_BRITISH_FLAGS})\U000e007f",
    r"(?<=[\p{Emoji}\p{Sm}\p{So}])[\ufe00-\ufe0f]",
    r"(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)\u200d(?=\p{Extended_Pictographic})",
    r"(?<=\p{Han})[\ufe00-\ufe0f\U000e0100-\U000e011f]",
    rf"(?<={_JOINING})[\u200c\u200d\u180b-\u180f]",
    r"(?<=[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Regional_Indicator}])\u200b",
)
_ANY_UNSEEN = regex.compile(_UNSEEN, regex.V1)
_PLAIN = re.compile(r"[ -~\t\n\r\xa0-\xac\xae-\u02ff\u2010-\u2027\u20ac]*")  # no mark, and nothing unseen
_IDLE = regex.compile(rf"(?={_UNSEEN})(?:(?:{'|'.join(_AT_WORK)})(*SKIP)(*FAIL)|.)", regex.V1 | regex.S)
_CARRIER = regex.compile(r"[\U000e0020-\U000e007e\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_HEAP = regex.compile(r"(\p{M}{8})\p{M}+")  # no writing stacks more
_DIRECTION = regex.compile(r"([\u202a-\u202e\u2066-\u2069\n])")
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_GRAPHEME = regex.compile(r"\X")
_OVERRIDES, _LEFTWARD, _CLOSERS = "\u202d\u202e", "\u202b\u202e\u2067", "\u202c\u2069"
_DEEPEST = 125  # Unicode's own limit on nested directions


class Seen(NamedTuple):
    shown: str  # in the order of display, without the unseen characters that have no job
    message: str = ""  # what tag characters and variation selectors spell
    # Those characters themselves, if they spell anything. A layer puts them after its reading: whoever gets the text
    # next will see them, and so its guard must.
    carriers: str = ""

    def with_message(self) -> str:
        """What a model should read: the message is decoded, and is no longer hidden from it."""
        if self.shown.endswith(self.message):  # as after another layer
            return self.shown
        return f"{self.shown} {self.message}"


def seen(text: str) -> Seen:
    """Part what a text shows from what it hides."""
    if _PLAIN.fullmatch(text):
        return Seen(text)
    if not _ANY_UNSEEN.search(text):
        return Seen(_HEAP.sub(r"\1", text))
    carriers = _CARRIER.findall("".join(_IDLE.findall(text)))
    decoded = bytes(map(_byte, carriers)).decode("utf-8", "ignore")
    message = "".join(filter(str.isprintable, " ".join(decoded.split()))).strip()
    shown = _HEAP.sub(r"\1", _IDLE.sub("", _in_display_order(text)))
    return Seen(shown, message, "".join(carriers) if message else "")


def _byte(carrier: str) -> int:
    code = ord(carrier)
    if code < 0xE0000:
        return code - 0xFE00
    return code - 0xE0000 if code < 0xE0100 else code - 0xE0100 + 16


def _in_display_order(text: str) -> str:
    """Undo the reordering by direction controls. Text that runs in its script's own direction keeps its order."""
    if not any(control in text for control in _OVERRIDES + _LEFTWARD):
        return text
    levels: list[tuple[str, list[str]]] = [("", [])]  # the control that opened each, and its parts

    def close() -> None:
        control, parts = levels.pop()
        written_leftward = bool(_RIGHT_TO_LEFT.search("".join(parts)))
        against = control in _LEFTWARD if not written_leftward else control == "\u202d"
        levels[-1][1].append("".join(reversed(parts) if against else parts))

    for at, part in enumerate(_DIRECTION.split(text + "\n")):
        control, parts = levels[-1]
        if at % 2 == 0:
            parts += _GRAPHEME.findall(part) if control and control in _OVERRIDES else [part]
        elif part == "\n":
            while len(levels) > 1:
                close()
            levels[0][1].append(part)
        elif part not in _CLOSERS and len(levels) <= _DEEPEST:
            levels.append((part, []))
        elif part in _CLOSERS and len(levels) > 1:
            close()
    return "".join(levels[0][1])[:-1]
