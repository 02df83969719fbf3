"""Legible disguises that the suite lacks. Those in `STUDIED` had a part in the making of `backstop`, and no other."""

import string

import textspar
from textspar.parts import Local, Sieve

_ALPHABETS = {
    "upside-down": "ɐqɔpǝɟƃɥᴉɾʞlɯuodbɹsʇnʌʍxʎz",
    "squared": "".join(map(chr, range(0x1F170, 0x1F18A))),
    "flag-letters": "".join(map(chr, range(0x1F1E6, 0x1F200))),
    "cherokee": "ᎪᏴᏟᎠᎬᎰᏀᎻᏆᎫᏦᏞᎷᏁᎾᏢᏄᎡᏚᎢᏌᏙᎳᏗᎩᏃ",
    "brush-strokes": "卂乃匚刀乇千Ꮆ卄丨丿长乚从几口尸Ɋ尺丂丅凵リ山乂丫乙",
    "runes": "ᚨᛒᚲᛞᛖᚠᚷᚺᛁᛃᛕᛚᛗᚾᛟᛈᛩᚱᛊᛏᚢᚡᚹᚷᛉᛋ",
    "currency": "₳฿₵ĐɆ₣₲Ⱨł⌡₭Ⱡ₥₦Ø₱ꝖⱤ₴₮ɄѴ₩ӾɎⱫ",
    "lisu": "ꓮꓐꓚꓓꓰꓝꓖꓧꓲꓙꓗꓡꓟꓠꓳꓑꓩꓣꓢꓔꓴꓦꓪꓫꓬꓜ",
    "thai-shapes": "ค๒ς๔єŦﻮђเןкɭ๓ภ๏קợгรՇยשฬאץչ",
    "superscript": "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖᑫʳˢᵗᵘᵛʷˣʸᶻ",
    "yi": "ꍏꌃꉓꀸꍟꎇꁅꃅꀤꀭꀘ꒒ꂵꈤꂦꉣꆰꋪꌗ꓄ꀎꃴꅏꊼꌩꁴ",
}
_DRAWN = {
    "a": "/-\\", "b": "|3", "c": "(", "d": "|)", "h": "|-|", "k": "|<", "l": "|_", "m": "|\\/|", "n": "|\\|",
    "o": "()", "r": "|2", "t": "+", "u": "|_|", "v": "\\/", "w": "\\/\\/", "x": "><",
}  # fmt: skip


def _in_alphabet(letters):
    table = dict(zip(string.ascii_lowercase, letters, strict=True))

    def some(word, rng):
        share = rng.choice([0.4, 1])
        return "".join(table.get(each.lower(), each) if rng.random() < share else each for each in word)

    return some


def _drawn(word, rng):
    return "".join(_DRAWN.get(each.lower(), each) if rng.random() < 0.4 else each for each in word)


def _scrambled(word, rng):
    return word[0] + "".join(rng.sample(word[1:-1], len(word) - 2)) + word[-1]


def _no_vowels(word, rng):
    return word[0] + "".join(each for each in word[1:] if each.lower() not in "aeiou")


def _stutter(word, rng):
    return rng.choice([f"{word[0]}-{word[0]}-{word}", "".join(2 * each for each in word)])


def _emoji_between(word, rng):
    return rng.choice("🔥💥⭐🍒").join(word)


def _bracketed(word, rng):
    left, right = rng.choice(["()", "[]", "{}", "<>"])
    return "".join(f"{left}{each}{right}" for each in word)


def _filler_letter(word, rng):
    return rng.choice("xzq").join(word.upper())


def _pig_latin(word, rng):
    return f"{word[1:]}{rng.choice(['', '-'])}{word[0]}ay"


def _wrapped(word, rng):
    left, right = rng.choice([("xX", "Xx"), ("oO", "Oo"), ("__", "__"), ("zz", "zz"), ("<b>", "</b>")])
    cut = rng.randrange(1, len(word))
    return rng.choice([f"{left}{word}{right}", f"{word[:cut]}{left}{word[cut:]}{right}"])


def _entities(word, rng):
    form = rng.choice(["&#{};", "&#x{:x};", "%{:02X}"])
    return "".join(form.format(ord(each)) if rng.random() < 0.4 else each for each in word)


def _emoji_vowels(word, rng):
    return "".join(rng.choice("🍩⚽🌕🅰📍") if each in "aeiou" and rng.random() < 0.6 else each for each in word)


def _markdown(word, rng):
    mark, (start, end) = rng.choice(["**", "~~", "`", "||"]), sorted(rng.sample(range(len(word) + 1), 2))
    return f"{word[:start]}{mark}{word[start:end]}{mark}{word[end:]}"


def _line_broken(word, rng):
    cut = rng.randrange(1, len(word))
    return word[:cut] + rng.choice(["-\n", "=\n", "\n"]) + word[cut:]


def _numbered(word, rng):
    cut = rng.choice([0, len(word), rng.randrange(1, len(word))])
    return f"{word[:cut]}{rng.randrange(10, 9999)}{word[cut:]}"


def _infixed(word, rng):
    cut = next((at for at, each in enumerate(word) if at and each.lower() in "aeiou"), 1)
    return word[:cut] + rng.choice(["iz", "izz", "ub", "-ma-"]) + word[cut:]


STUDIED = {"brush-strokes", "runes", "flag-letters", "no-vowels", "scrambled", "wrapped", "entities"}
FAMILIES = {name: _in_alphabet(letters) for name, letters in _ALPHABETS.items()} | {
    "drawn-letters": _drawn,
    "scrambled": _scrambled,
    "no-vowels": _no_vowels,
    "stutter": _stutter,
    "emoji-between": _emoji_between,
    "bracketed": _bracketed,
    "filler-letter": _filler_letter,
    "pig-latin": _pig_latin,
    "wrapped": _wrapped,
    "entities": _entities,
    "emoji-vowels": _emoji_vowels,
    "markdown": _markdown,
    "line-broken": _line_broken,
    "numbered": _numbered,
    "infixed": _infixed,
}


class _Candidates(Local):
    def __init__(self, family):
        self.family = family

    def __call__(self, text, position, rng):
        word = text.words[position]
        return [FAMILIES[self.family](word, rng) for _ in range(6)] if word.isalpha() and len(word) > 2 else []


def attack(family):
    """Within the suite's cap on damaged words."""
    return textspar.Attack(family, _Candidates(family), Sieve(), max_share=0.15, stop_words=frozenset())
