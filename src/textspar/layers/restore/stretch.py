"""Finds the readings of a short stretch of text, and weighs each: honest writing, against the disguise of a word."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, groupby
from math import inf, log
from typing import NamedTuple

from textspar.core.text import UNSPACED
from textspar.layers.restore.channel import MASK, Channel
from textspar.layers.restore.lexicon import key
from textspar.layers.restore.search import Found, Nearest, Stop, walk
from textspar.layers.restore.writing import LINK_SYMBOL, NUMBER_SYMBOLS, Token, Writing, case_of, context_of

# These costs were chosen on tuning data.
_NOISE = 5.1  # of odd characters that disguise nothing, and one more for each that is not ASCII
_LEAST_WORD, _LEAST_SHORT_WORD = 7.5, 8.5  # nobody gains by disguising the commonest words
_AS_SPELT = 1.5  # in favour of the plain form of the characters, against any other word
_MIXED_CASE = 3.5
_COINED = 10.0  # against respelling a tag or a handle, which is coined to be unlike a word
_LIKE_A_CODE = 1.0  # against reading capitals with digits or signs among them
_LOST_SPACE, _ANOTHER_LOST_SPACE = 3.0, 2.0
_WORTH_KEEPING = -1.0  # context seldom saves a reading with less evidence
_RIVALS = 4  # the most readings of one span, and the most that they may cost beyond the best
_LONGEST_SPAN = 64
_WEAK = re.compile(r"(?<=.)[aeiou']|(.)(?=\1)")  # what shorthand leaves out

Span = tuple[int, int]  # in tokens


class Reading(NamedTuple):
    start: int  # in characters
    end: int
    text: str
    evidence: float  # the logarithm of how much likelier it is than what is written, be that honest or mere noise
    merit: float  # the same against honest writing alone, by which the readings of different spans compare
    haste: float  # from 0 to 1, how like an honest slip the disguise is
    plain: bool  # whether it only gives each character its plain form


class _AsWritten(NamedTuple):
    """What all the readings of a span are weighed against."""

    written: str
    plain: str
    case: str
    mixed: bool  # whether its letters are in a mixture of cases
    honest: float  # the cost of its being honest, less what every reading pays alike
    noise: float  # and of its being mere noise


class Stretch:
    """Whatever stands between two spaces, or several such chunks that may be the pieces of a word."""

    def __init__(self, text: str, writing: Writing, channel: Channel) -> None:
        self._text, self._writing, self._lexicon, self._channel = text, writing, writing.lexicon, channel
        self._tokens = writing.tokens(text)
        self._symbols = f"  {''.join([token.symbol for token in self._tokens])}  "
        self._linked = " " in self._symbols.strip()
        self._steps = writing.steps(self._tokens)
        costs = (token.cost + step for token, step in zip(self._tokens, self._steps, strict=False))
        self._before = list(accumulate(costs, initial=0.0))
        self.cost = self._before[-1] + self._steps[-1]
        self.words = [token for token in self._tokens if token.word]
        self.settled = bool(self.words) and all(map(self._is_settled, self.words))
        self.core = text.strip(".,!?:;\"'()") if len(text) > 1 else text
        self._spans: dict[Span, _AsWritten | None] = {}

    def readings(self, nearest: Nearest) -> list[Reading]:
        """Those that have some evidence without any context. They may overlap."""
        if not self._may_hide_a_word():
            return []
        proposed: dict[Span, dict[str, float]] = {}
        walked = dict(self._walked())
        for span, found in (*walked.items(), *self._searched(nearest, walked), *self._plain_forms()):
            for cost, word in found:
                costs = proposed.setdefault(span, {})
                costs[word] = min(cost, costs.get(word, inf))
        return [reading for span, costs in proposed.items() for reading in self._weighed(*span, costs)]

    def _may_hide_a_word(self) -> bool:
        """Not if it has usual words, or none, and nothing else that suggests a letter."""
        look = self._channel.look
        if not self.words:
            return not self.core.isascii() and any(look(each).letter or each.isdigit() for each in self.core)
        signs = (look(each) for each in self.core if not each.isalpha())
        return not self.settled or any(sign.letter or sign.other < MASK for sign in signs)

    def _is_listed(self, written: str) -> bool:
        return self._lexicon.listed(key(written)) < inf

    def _is_settled(self, token: Token) -> bool:
        clitic = len(token.word) < 3 and self._text[token.start - 1 : token.start] in ("'", "’")
        return clitic or self._lexicon.stands_alone(token.word, self._lexicon.listed(token.word))

    def _written(self, first: int, end: int) -> str:
        """A span's characters, composed, and with one space for any gap or link."""
        if end == first + 1 and self._tokens[first].word and self._text.isascii():
            return self._tokens[first].text
        text = "".join([" " if token.symbol in f" {LINK_SYMBOL}" else token.text for token in self._tokens[first:end]])
        return text if text.isascii() else unicodedata.normalize("NFC", text)

    def _plain(self, written: str) -> str:
        return written if written.isascii() else "".join([self._channel.look(each).plain for each in written])

    def _walked(self) -> Iterator[tuple[Span, Found]]:
        """The words that any span may spell, character for character. No span cuts a run of letters."""
        parts = [self._written(at, at + 1) for at in range(len(self._tokens))]
        places = list(accumulate(map(len, parts), initial=0))
        lettered = [False, *(bool(token.word) for token in self._tokens), False]
        unspaced = [False, *(not part.isascii() and bool(UNSPACED.match(part)) for part in parts), False]
        stops = {}
        for at, place in enumerate(places):
            free = unspaced[at] or unspaced[at + 1]
            opens = self._symbols[at + 2] != " " and (free or not lettered[at])
            closes = self._symbols[at + 1] != " " and (free or not lettered[at + 1])
            stops[place] = Stop(opens, closes, self._before[at])
        for (start, end), found in walk("".join(parts), stops, self._lexicon, self._channel).items():
            yield (bisect_left(places, start), bisect_left(places, end)), found

    def _searched(self, nearest: Nearest, walked: dict[Span, Found]) -> Iterator[tuple[Span, Found]]:
        """The words near to each unlisted word, and to the whole between its outer signs."""
        tokens = self._tokens
        spans = {(at, at + 1) for at, token in enumerate(tokens) if len(token.word) > 3 and not self._linked}
        inner = [at for at, token in enumerate(tokens) if token.word or token.symbol in NUMBER_SYMBOLS]
        if len(inner) > 1 and self._symbols[inner[-1] + 1] == "'" and self._is_settled(tokens[inner[-1]]):
            inner.pop()  # as the s of a name's
        if self.words and not self.settled:
            spans.add((inner[0], inner[-1] + 1))
        for span in sorted(spans):
            written = self._written(*span)
            if len(written) > _LONGEST_SPAN or self._is_listed(written) or UNSPACED.search(written):
                continue
            rival = self._as_written(*span)
            if rival:
                found = self._by_likeliest_letters(written)
                best = min([inf, *(cost for cost, _ in (*found, *walked.get(span, ())))])
                limit = min(min(rival.honest, rival.noise) - _WORTH_KEEPING, best + _RIVALS)
                yield span, found + nearest.find(written, limit)

    def _by_likeliest_letters(self, written: str) -> Found:
        """What those spell: a word too rare to be suggested, or words that were run together."""
        lexicon, looks = self._lexicon, list(map(self._channel.look, written))
        letters = "".join([look.letter for look in looks])
        spelt = sum([look.letters.get(look.letter, look.nothing) for look in looks])
        found = [(spelt + lexicon.listed(letters), letters)] if len(letters) > 4 else []
        cost, words = lexicon.divided(letters)
        if len(words) > 1 and cost < inf and not self._linked:
            cost += _LOST_SPACE if self._channel.knows("splits") else self._channel.any_drop
            cost += _ANOTHER_LOST_SPACE * (len(words) - 2) - sum(map(lexicon.gain, words, words[1:]))
            found.append((spelt + cost, " ".join(words)))
        return found

    def _plain_forms(self) -> Iterator[tuple[Span, Found]]:
        """Runs of letters with each in its plain form, whether or not that makes a listed word: it may be a name."""
        if self._text.isascii() or self._linked:
            return

        def is_lettered(at: int) -> bool:
            written = self._written(at, at + 1)
            return not UNSPACED.match(written) and self._plain(written)[:1].isalnum()

        for lettered, run in groupby(range(len(self._tokens)), is_lettered):
            places = list(run)
            span = (places[0], places[-1] + 1)
            written = self._written(*span)
            plain = self._plain(written)
            if lettered and plain != written and key(plain) not in self._lexicon.suggested:
                cost = sum(look.letters.get(key(look.plain), 0) for look in map(self._channel.look, written))
                yield span, [(cost + sum(token.cost for token in self._writing.tokens(plain)), key(plain))]

    def _honest(self, first: int, end: int) -> float:
        return self._before[end] - self._before[first] + sum(self._steps[end : end + 2])

    def _as_written(self, first: int, end: int) -> _AsWritten | None:
        """None for a span that is to have no readings."""
        if (first, end) not in self._spans:
            has_link = LINK_SYMBOL in self._symbols[first + 2 : end + 2]
            self._spans[first, end] = None if has_link else self._costed(first, end)
        return self._spans[first, end]

    def _costed(self, first: int, end: int) -> _AsWritten | None:
        written = self._written(first, end)
        plain = self._plain(written)
        case, mixed = self._case(plain)
        spared = self._is_listed(written) and not (mixed and self._channel.knows("case"))
        if spared or (self._linked and " " not in written):  # each chunk has had its own readings
            return None
        # What every reading pays alike is taken off: a word's place in the shape, and the odd characters.
        honest = self._honest(first, end) - (
            self._as_one_word(first, end, case) + self._channel.oddity(written) + mixed
        )
        noise = self._as_noise(written, mixed > 0)
        if case == "U" and noise < inf:
            honest -= _LIKE_A_CODE
        if self._symbols[first + 1] in "#@" and written.isascii() and written.isalpha():
            honest, noise = honest - _COINED, noise - _COINED
        return _AsWritten(written, plain, case, mixed > 0, honest, noise)

    def _weighed(self, first: int, end: int, costs: dict[str, float]) -> Iterator[Reading]:
        """The readings of a span, given for each word its own cost plus that of its letters' being written so."""
        rival = self._as_written(first, end) if self._honest(first, end) >= min(costs.values()) else None
        if rival is None:
            return
        written, plain, case, mixed, honest, noise = rival
        start, last = self._tokens[first].start, self._tokens[end - 1]
        costs |= self._channel.unmasked(written)
        rivals = sorted(costs, key=costs.__getitem__)[:_RIVALS]
        for word in rivals:
            least = _LEAST_WORD if len(word) > 2 or self._lexicon.unspaced else _LEAST_SHORT_WORD
            cost, bound = costs[word] + max(0, least - self._lexicon.suggested.get(word, inf)), noise
            text = plain if word == key(plain) and not mixed else _in_case(word, case, written)
            if text == plain and (len(plain) > 2 or not plain.isascii()):  # it may be a name, which fits no word
                cost, bound = cost - _AS_SPELT, inf
            evidence = min(honest, bound) - cost
            likely = evidence > _WORTH_KEEPING and (text == plain or costs[word] < costs[rivals[0]] + _RIVALS)
            if likely and text != written and not self._only_joins(first, end, word):
                haste = self._haste(key(written), word)
                yield Reading(start, last.start + len(last.text), text, evidence, honest - cost, haste, text == plain)

    def _as_one_word(self, first: int, end: int, case: str) -> float:
        """The cost of the shape around a span, had a listed word stood there."""
        symbols = self._symbols[first : first + 2] + case + self._symbols[end + 2 : end + 4]
        steps = [self._writing.step(symbols[at : at + 3]) for at in range(min(3, len(self._steps) - end + 1))]
        return sum(steps) + self._writing.shares(context_of(*symbols[1:4]))[0]

    def _as_noise(self, written: str, mixed: bool) -> float:
        """The cost of odd characters that disguise nothing, beyond their oddity.

        It bounds the honest cost, so a reading draws its evidence from its fit to the word, and not from mere oddness.
        """
        odd = [each for each in written if self._channel.look(each).odd]
        if not odd and not mixed:
            return inf
        strange = sum(not each.isascii() for each in odd) if len(written) > 3 else 0
        shares = (self._lexicon.letters.get(key(each), 1 / 26) for each in written if each not in odd)
        return _NOISE + strange - sum(map(log, shares))

    def _only_joins(self, first: int, end: int, word: str) -> bool:
        """Whether a reading just runs usual words together, as log-in and user_name are."""
        words = [token for token in self._tokens[first:end] if token.word]
        joined = "".join([token.word for token in words])
        return joined.replace("'", "") == word.replace("'", "") and all(map(self._is_settled, words))

    def _case(self, plain: str) -> tuple[str, float]:
        """The case of the word that was meant, and the cost of the letters' being in a mixture of cases."""
        letters = "".join([each for each in plain if each.lower() in self._lexicon.letters and each.isalpha()])
        if letters.isupper():
            return "U" if len(plain) > 1 else "A", 0
        rest = letters[1:].replace("I", "l")
        return (case_of(plain), 0) if rest == rest.lower() else ("a", _MIXED_CASE + log(2) * len(letters))

    def _haste(self, written: str, word: str) -> float:
        """Honest people in haste write letters only, and mostly leave some out: goin, frm, or a lost space."""
        if written == word or any(self._channel.look(each).odd for each in written.replace(" ", "", 1)):
            return 0
        rest = iter(word)
        if not all(each in rest for each in written):
            return 0.125
        shorthand = word.startswith(written) or _WEAK.sub("", word) == _WEAK.sub("", written)
        return 1 if shorthand else 0.4


def _in_case(word: str, case: str, written: str) -> str:
    if " " in word and word.replace(" ", "") == written.lower():
        letters = iter(written)
        return "".join([" " if each == " " else next(letters, "") for each in word])
    word = word.replace("'", "’") if "’" in written else word
    return {"U": word.upper(), "A": word.capitalize()}.get(case, word)
