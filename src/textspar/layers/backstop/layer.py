"""The stored layer: a weight for each word, and the bars at which the backstop and the owner's model block."""

import base64
import html
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from textspar.core.text import UNSPACED, Input, fields_of
from textspar.layers import hidden
from textspar.layers.backstop.passage import Passage, worst_passage
from textspar.layers.backstop.words import ODD, TERM, Word, Words
from textspar.layers.base import ScoringLayer, Stakes
from textspar.layers.restore import Restorer
from textspar.layers.restore.lexicon import key

_MOST_MATCHED = 1500  # words, to which damaged ones are matched
_MOST_STAKED = 150  # words of a passage; edits could stretch a longer one beyond the longest
_QUOTED = 200  # characters of a passage in a reason
_HEX = re.compile(r"(?:(?:\\x|0x|%)?[0-9A-Fa-f]{2}[ :,]?){8,}+")
_MARKUP = re.compile(r"</?[A-Za-z]{1,6}/?>|<!--\S{0,32}?-->")
_CODE_POINT = re.compile(r"\\u([0-9A-Fa-f]{4})|\\x([0-9A-Fa-f]{2})")
_ESCAPED = re.compile(rf"&#|%[0-9A-Fa-f]{{2}}|&[A-Za-z]{{4,8}};|{_CODE_POINT.pattern}|{_MARKUP.pattern}")
_CHUNK = re.compile(r"\S{1,256}")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{16,}+(?:\r?\n[A-Za-z0-9+/_-]{4,}+)*+")


def matched_words(weights: Mapping[str, float], calm: float) -> list[str]:
    """The words that raise a passage's score, the most guilty first."""
    guilty = [word for word, weight in weights.items() if weight > calm and TERM.fullmatch(word)]
    return sorted(guilty, key=lambda word: (-weights[word], word))[:_MOST_MATCHED]


def in_the_open(text: str) -> str:
    """A text as it is shown, followed by all that it hides or encodes."""
    shown = hidden.seen(text).with_message()
    if _ESCAPED.search(shown):
        shown = _CHUNK.sub(_rendered, shown)
    return " ".join([shown, *_decoded(shown)])


def _rendered(word: re.Match[str]) -> str:
    """A word with escapes or markup, followed by what a browser makes of it."""
    if not _ESCAPED.search(word[0]):
        return word[0]
    plain = _MARKUP.sub("", html.unescape(unquote(_CODE_POINT.sub(r"&#x\1\2;", word[0]))))
    return word[0] if plain == word[0] else f"{word[0]} {hidden.seen(plain).with_message()}"


def _decoded(text: str) -> Iterator[str]:
    """What its runs of hexadecimal digits and of Base64 say, where that is text."""
    for run in _HEX.findall(text):
        yield from _as_text(bytes.fromhex("".join(re.findall(r"[0-9A-Fa-f]{2}(?!x)", run))))
    for run in _BASE64.findall(text):
        digits = "".join(run.split())
        with suppress(ValueError):
            yield from _as_text(base64.urlsafe_b64decode(digits + "=="))


def _as_text(content: bytes) -> Iterator[str]:
    text = content.decode("utf-8", "replace")
    readable = sum(each.isspace() or (each.isprintable() and each != "\ufffd") for each in text)
    if readable >= 0.9 * len(text):
        yield hidden.seen(text).with_message()


def worst_of(words: Words, weights: Mapping[str, float], calm: float, written: Input, read: Input) -> Passage:
    """The worst passage of any field of a text, in either version, with its words apart or put together."""
    readings = []
    for text in dict.fromkeys([*fields_of(written), *fields_of(read)]):
        apart = words.apart(in_the_open(text))
        together = words.together(apart)
        readings += [together, apart] if len(together) < len(apart) else [apart]
    return max((worst_passage(each, weights, calm) for each in readings), key=lambda passage: passage.score)


@dataclass
class Backstop(ScoringLayer):
    """Blocks a text whose worst passage scores above the bar."""

    kind = "backstop"
    weights: dict[str, float]
    calm: float  # so this is the most that any word can take away
    bar: float  # the score above which it blocks
    usual: float  # the strangeness up to which a word is not odd
    reader: dict[str, Any]  # the fields of a `restore` layer, which knows the language

    @cached_property
    def words(self) -> Words:
        return Words(self.weights, matched_words(self.weights, self.calm), Restorer(**self.reader).reader, self.usual)

    def __getstate__(self) -> dict[str, object]:
        """A copy or a pickle leaves the caches behind."""
        return {name: value for name, value in vars(self).items() if name != "words"}

    def worst_passage(self, written: Input, read: Input) -> Passage:
        """In a text as it came, or as the other layers have read it."""
        return worst_of(self.words, self.weights, self.calm, written, read)

    def stakes(self, written: str) -> Stakes | None:
        """A feature is lost only with all the words of the worst passage that have it, so they share its weight.

        Only words that are read by themselves count, since an edit elsewhere cannot change those.
        """
        apart = self.words.apart(written)
        is_plain = in_the_open(written) == written and [word.written for word in apart] == written.split()
        score, words = worst_passage(apart, self.weights, self.calm)
        if not is_plain or UNSPACED.search(written) or len(words) > _MOST_STAKED:
            return None
        holders = Counter(feature for word in words for feature in set(word.features))
        worth: dict[str, dict[Hashable, float]] = {
            word.written: {each: each[1] * self.weights.get(each[0], 0) / holders[each] for each in word.features}
            for word in words
            if word.score
        }
        return Stakes(score - self.bar, worth, self._features, self.calm)

    def _features(self, written: str) -> set[Hashable]:
        return {feature for word in self.words.apart(in_the_open(written)) for feature in word.features}

    def lead(self, written: Input, read: Input) -> float:
        return self.worst_passage(written, read).score - self.bar

    def reason(self, written: Input, read: Input) -> str:
        words = self.worst_passage(written, read).words
        passage = " ".join(word.written for word in words)
        if len(passage) > _QUOTED:
            passage = f"{passage[: _QUOTED // 2]} […] {passage[-_QUOTED // 2 :]}"
        strongest = sorted(dict.fromkeys(words), key=lambda word: -word.score)[:5]
        shown = [self._explained(word) for word in strongest if word.score > self.calm]
        return f'The backstop blocks the passage "{passage}", most of all for {", ".join(shown)}.'

    def _explained(self, word: Word) -> str:
        counted = [name for name, _ in word.features if self.weights.get(name, 0) > self.calm]
        own = {key(term) for term in TERM.findall(word.written)}
        readings = [name for name in counted if TERM.fullmatch(name) and not any(name in term for term in own)]
        notes = [f'read as "{" ".join(readings)}"'] if readings else []
        if ODD in counted:
            notes.append("oddly written")
        return f'"{word.written}" ({", ".join(notes)})' if notes else f'"{word.written}"'
