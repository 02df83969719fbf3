"""The model of honest writing: what it costs that somebody wrote these characters and meant them.

A text is a row of tokens: words, numbers and signs. Its *shape* has a symbol for each, so `max_len=5` has the shape
`a_a=1`. The cost is that of the shape, by trigrams, plus that of each token. A word comes from one of several
*sources*, whose shares depend on its case and on what it touches: after `@` or beside a digit, few words are listed.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import islice
from math import exp, inf, log
from typing import NamedTuple

import regex

from textspar.layers.restore import tables
from textspar.layers.restore.lexicon import REMEMBERED, Lexicon, key

SOURCES = ("listed", "derived", "compound", "pointed", "spelt", "foreign", "letters")
WORD_SYMBOLS, NUMBER_SYMBOLS, LINK_SYMBOL = "aAU", "123", "L"
LINK = (
    r"(?:https?://|www\.)\S+|[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64})*\.[a-z]{2,}"
    r"|(?:[a-z\d-]{1,64}\.){1,6}(?:com|org|net|edu|gov|info|biz|io|co|uk|ly|tv|html?|php|pdf|jpg|png|txt|exe)\b(?:/\S*)?"
)
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_LETTERS = rf"(?:[\p{{L}}--[{_UNSPACED}]][\p{{M}}\u200c\u200d]*+){{1,64}}"
_TOKEN = regex.compile(
    rf"(?P<link>(?<![\w.+-])(?=[!-~]{{1,64}}?[.@:][\w/])(?ai:{LINK}|(?:[a-z\d-]{{1,64}}\.){{1,6}}[a-z]{{2,6}}/\S*)"
    r"|&#?[a-z\d]{2,6};|\b(?=[a-f]{0,6}\d)[a-f\d]{7,64}\b(?<=[a-f]\d{0,63}))"
    rf"|(?P<word>{_LETTERS}(?:['’]{_LETTERS}){{0,2}})|(?P<unspaced>[{_UNSPACED}][{_UNSPACED}\p{{M}}]{{0,63}})"
    r"|(?P<number>\d{1,64}(?![\ufe0f\u20e3]))|(?P<space>\s+)|\X",
    regex.V1,
)
_CUT = regex.compile(r"(['’])|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{Lu}{2})(?=\p{Ll})(?!s$)")
_USUAL_CASE = regex.compile(r"(?:\p{Lu}[\p{Ll}'’]{1,9}(?=\p{Lu}..))?.\P{Lu}*|\P{Ll}+")  # don't, McCain, O'Neil
_PICTURE = regex.compile(r"\p{Extended_Pictographic}|\p{Regional_Indicator}{2}|.\ufe0f?\u20e3")
_POINTS = regex.compile(r"[\p{Mn}&&[\p{scx=Arabic}\p{scx=Hebrew}]]", regex.V1)  # vowels that may be left unwritten
_PUNCTUATION = dict(zip("，、。！？：；（）～،؛؟।", ",,.!?:;()~,;?.", strict=True))
_DIGIT, _LETTER, _POINT = log(10), log(26), 2.5
_ODD_DIGIT = 8.0
_GAP_UNSPACED = 3.0  # the shapes were counted in a language that has a gap after each word
_SPARE = 3  # the count that each different continuation sets aside for unseen ones
_NAME = 13.5  # a listed word that costs more is mostly a name
_PICTURE_COST = 5.0
_GENERAL_ROWS = 300  # the general shares of the sources weigh as much as so many of the owner's words


class Token(NamedTuple):
    start: int
    text: str
    symbol: str
    word: str  # as it is looked up; nothing for a number or a sign
    cost: float  # given its symbol


class Ngrams:
    """The cost of a character after those before it, by Witten-Bell smoothing of the counts of one order."""

    def __init__(self, counts: Mapping[str, float], unseen: float) -> None:
        self.order = len(next(iter(counts), " "))
        orders = [counts]
        for _ in range(self.order - 1):
            shorter: dict[str, float] = {}
            for gram, count in orders[-1].items():
                shorter[gram[1:]] = shorter.get(gram[1:], 0) + count
            orders.append(shorter)
        self._costs: dict[str, float] = {"": unseen}
        self._backoffs: dict[str, float] = {}
        for grams in reversed(orders):
            totals, spares = defaultdict[str, float](float), defaultdict[str, float](float)
            for gram, count in grams.items():
                totals[gram[:-1]] += count + _SPARE
                spares[gram[:-1]] += _SPARE
            for gram, count in grams.items():
                chance = count + spares[gram[:-1]] * exp(-self._costs[gram[1:]])
                self._costs[gram] = log(totals[gram[:-1]] / chance)
            self._backoffs |= {before: log(total / spares[before]) for before, total in totals.items()}

    def last(self, gram: str) -> float:
        cost = 0.0
        while gram not in self._costs:
            cost += self._backoffs.get(gram[:-1], 0)
            gram = gram[1:]
        return cost + self._costs[gram]

    def cost(self, word: str) -> float:
        return sum([self._costs.get(gram) or self.last(gram) for gram in grams_of(word, self.order)])


def grams_of(word: str, order: int) -> list[str]:
    padded = f"{word:>{len(word) + order - 1}} "
    return [padded[at : at + order] for at in range(len(word) + 1)]


@cache
def _foreign_spelling() -> Ngrams:
    return Ngrams(tables.fitted("writing")["foreign"], log(3000))


@lru_cache(2)
def _own_spelling(lexicon: Lexicon) -> Ngrams:
    words = islice(lexicon.suggested, 30_000)
    order = 3 if len(lexicon.letters) < 100 else 2
    return Ngrams(Counter(gram for word in words for gram in grams_of(word, order)), log(3000))


@lru_cache(4096)
def script_of(letter: str) -> str:
    """Styled letters belong to none."""
    styled = unicodedata.normalize("NFKC", letter).isascii()
    return "" if styled else unicodedata.name(letter, "").partition(" ")[0]


def _without_accents(word: str) -> tuple[str, float] | None:
    """A Latin word's bare letters and the cost of its accents, if some language has each of them."""
    accents = tables.fitted("writing")["accents"]
    if not all(each.isascii() or each in accents for each in word):
        return None
    costs = sorted(accents[each][1] for each in word if each in accents)
    return "".join([accents[each][0] if each in accents else each for each in word]), (costs[-1] + sum(costs)) / 2


@lru_cache(REMEMBERED)
def foreign_cost(word: str) -> float:
    """Of a word of some other language: by the spelling of many, or else as any word in one script."""
    cost = _foreign_spelling().cost(word)
    if not word.isascii() and (accented := _without_accents(word)):
        bare, accents = accented
        name = tables.english().cost(bare)  # lists leave the accents off names
        cost = min(cost, accents + min(_foreign_spelling().cost(bare), name if name > _NAME else inf))
    scripts = set(map(script_of, word)) - {"ZERO", "KATAKANA-HIRAGANA"} if not word.isascii() else {""}
    if len(scripts) == 1 or scripts <= {"CJK", "HIRAGANA", "KATAKANA"}:
        first, each = tables.fitted("writing")["scripts"].get(min(scripts, default=""), (inf, 0))
        cost = min(cost, first + each * len(word))
    return cost


def case_of(word: str) -> str:
    if not word[:1].isupper():
        return "a"
    return "U" if word[1:2].isupper() else "A"


def context_of(before: str, symbol: str, after: str) -> str:
    """What decides the shares of a word's sources."""
    return symbol + ("1" if before in NUMBER_SYMBOLS or after in NUMBER_SYMBOLS else before)


class Writing:
    """Honest writing in one language.

    Args:
        lexicon: Its words.
        shapes: How often the owner's texts have each shape between spaces.
        sources: For each context, how many of the owner's words came from each of the `SOURCES`.
    """

    def __init__(self, lexicon: Lexicon, shapes: Mapping[str, int], sources: Mapping[str, Sequence[float]]) -> None:
        self.lexicon, general = lexicon, tables.fitted("writing")
        self._signs, self._cased = general["signs"], frozenset(general["cased"])
        grams = Counter[str](general["shapes"])
        for shape, count in shapes.items():
            grams.update(dict.fromkeys(grams_of(shape, 3), count))
        self._shapes = Ngrams(grams, log(50))
        self._shares: dict[str, list[float]] = {}
        for context, shares in general["sources"].items():
            own = sources.get(context, [0] * len(SOURCES))
            counts = [_GENERAL_ROWS * share + count for share, count in zip(shares, own, strict=True)]
            self._shares[context] = [log(sum(counts) / count) for count in counts]
        self.step, self.word_cost = lru_cache(REMEMBERED)(self._step), lru_cache(REMEMBERED)(self._word_cost)

    @cached_property
    def _spelling(self) -> Ngrams:
        return _own_spelling(self.lexicon)

    def _step(self, symbols: str) -> float:
        """The cost of the last of three symbols. Words without spaces between them follow each other freely."""
        if symbols.endswith("aa"):
            return 0
        return self._shapes.last(f" {symbols[1:]}" if symbols[1] == " " else symbols)

    def shares(self, context: str) -> list[float]:
        """The cost of each source in a context."""
        return self._shares.get(context) or self._shares[f"{context[0]} "]

    def by_source(self, word: str) -> list[float]:
        """The cost of a word if it comes from each of the `SOURCES`."""
        lexicon = self.lexicon
        listed = lexicon.listed(word)
        letters = _LETTER * len(word) + 1 + len(word) / 4 if word.isascii() else inf
        if listed < inf:
            return [listed, inf, inf, inf, inf, inf, letters]
        bare, points = (word, 0) if word.isascii() else _POINTS.subn("", word)
        pointed = min(lexicon.listed(bare), self._spelling.cost(bare)) + _POINT * points if points else inf
        spelt, foreign = self._spelling.cost(word), foreign_cost(word)
        return [inf, lexicon.derived(word), lexicon.compound(word), pointed, spelt, foreign, letters]

    def _word_cost(self, word: str, context: str) -> float:
        return min(map(float.__add__, self.shares(context), self.by_source(word)))

    def _pieces(self, text: str) -> Iterator[tuple[str, str]]:
        """Each token's text and symbol."""
        for match in _TOKEN.finditer(text):
            piece, kind = match[0], match.lastgroup
            if kind == "word":
                yield from ((part, "'" if part in "'’" else case_of(part)) for part in self._parts(piece))
            elif kind == "unspaced":
                own = not self.lexicon.letters.keys().isdisjoint(piece)
                yield from ((part, "a") for part in (self.lexicon.divided(piece, 16)[1] if own else [piece]))
            elif kind == "number":
                yield piece, NUMBER_SYMBOLS[min(len(piece), 3) - 1]
            elif kind:
                yield piece, LINK_SYMBOL if kind == "link" else " "
            else:
                yield piece, sign_symbol(piece)

    def _parts(self, word: str) -> list[str]:
        """A word is cut at its apostrophes and inner capitals, unless it is listed so."""
        if word.isalpha() and (word[1:].islower() or word.isupper()):
            return [word]
        if word in self._cased or word in self.lexicon.known:
            return [word]
        if _USUAL_CASE.fullmatch(word) and self.lexicon.listed(key(word)) < inf:
            return [word]
        return list(filter(None, _CUT.split(word)))

    def _cost(self, piece: str, symbol: str) -> float:
        """Of a token that is no word."""
        if symbol in NUMBER_SYMBOLS:
            styled = not piece.isascii() and unicodedata.normalize("NFKC", piece).isascii()
            return len(piece) * (_ODD_DIGIT if styled else _DIGIT)
        if symbol == "e":
            return _PICTURE_COST
        if piece.isascii() or symbol in (" ", LINK_SYMBOL):
            return _GAP_UNSPACED if self.lexicon.unspaced and piece not in ",!?" else 0
        if symbol not in "ps" and len(piece) == 1:  # as another script writes that punctuation
            return 0
        return sum(self._signs.get(each, self._signs[""]) for each in piece)

    def tokens(self, text: str) -> list[Token]:
        pieces = list(self._pieces(text))
        symbols = f" {''.join([symbol for _, symbol in pieces])} "
        found, start = [], 0
        for at, (piece, symbol) in enumerate(pieces):
            if symbol in WORD_SYMBOLS:
                word = key(piece)
                cost = self.word_cost(word, context_of(*symbols[at : at + 3]))
            else:
                word, cost = "", self._cost(piece, symbol)
            found.append(Token(start, piece, symbol, word, cost))
            start += len(piece)
        return found

    def steps(self, tokens: Sequence[Token]) -> list[float]:
        """The cost of each token's symbol, and last of the space after them."""
        symbols = f"  {''.join([token.symbol for token in tokens])} "
        return [self.step(symbols[at : at + 3]) for at in range(len(tokens) + 1)]

    def cost(self, chunk: str) -> float:
        """Of whatever stands between two spaces."""
        tokens = self.tokens(chunk)
        return sum(token.cost for token in tokens) + sum(self.steps(tokens))

    def shape(self, chunk: str) -> str:
        return "".join([symbol for _, symbol in self._pieces(chunk)])

    def count_sources(self, chunks: Mapping[str, int]) -> dict[str, list[float]]:
        """For each context, how many of the words in these chunks come from each source: one step of EM."""
        found: dict[str, list[float]] = {}
        for chunk, count in chunks.items():
            for context, word in self._in_context(chunk):
                costs = list(map(float.__add__, self.shares(context), self.by_source(word)))
                chances = [exp(min(costs) - cost) for cost in costs]
                counts = found.setdefault(context, [0.0] * len(SOURCES))
                for at, chance in enumerate(chances):
                    counts[at] += count * chance / sum(chances)
        return found

    def _in_context(self, chunk: str) -> Iterable[tuple[str, str]]:
        pieces = [("", " "), *self._pieces(chunk), ("", " ")]
        for (_, before), (piece, symbol), (_, after) in zip(pieces, pieces[1:], pieces[2:], strict=False):
            if symbol in WORD_SYMBOLS:
                yield context_of(before, symbol, after), key(piece)


def sign_symbol(sign: str) -> str:
    """An ASCII sign stands for itself. Others are pictures, punctuation or symbols."""
    if _PICTURE.match(sign):
        return "e"
    plain = _PUNCTUATION.get(sign[0], sign[0])
    if plain.isascii() and not plain.isalnum():
        return plain
    return "p" if unicodedata.category(sign[0])[0] == "P" else "s"
