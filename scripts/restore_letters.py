"""For build_restore.py: which letter a character may stand for, and the edits in each family of Ad-Word."""

import gzip
import re
import unicodedata
from collections import Counter, defaultdict

import regex
from anyascii import anyascii
from rapidfuzz.distance import Levenshtein
from restore_words import rows

BY_LOOK = ("dces", "ices", "legit_extended")
NAMED = re.compile(r"(?:LATIN|REGIONAL INDICATOR|MODIFIER LETTER)\b.*? ([A-Z])(?: WITH .*| BAR)?$")
STYLED = re.compile("CIRCLED|SQUARED|PARENTHESIZED|REGIONAL|MODIFIER|SMALL CAPITAL|TURNED|REVERSED")


def is_letter(text):
    return len(text) == 1 and text.isascii() and text.isalpha()


def bare(text):
    return regex.sub(r"\p{M}", "", unicodedata.normalize("NFD", text))


def described(character):
    """The kind and the plain form of a character that Unicode itself describes as a form of Latin."""
    name, folded = unicodedata.name(character, ""), unicodedata.normalize("NFKC", character)
    if is_letter(bare(character)):
        return "accents", bare(character)
    if folded.isascii() and folded.isalnum() and (len(folded) == 1 or "LATIN SMALL LIGATURE" in name):
        return "styled", folded
    if (named := NAMED.search(name)) and not name.startswith(("TAG", "COMBINING")):
        letter = named[1] if "CAPITAL" in name and "SMALL" not in name else named[1].lower()
        return "styled" if STYLED.search(name) else "accents", letter
    return None


def twins(folder):
    """Unicode's confusables, each followed to a Latin letter."""
    groups = defaultdict(list)
    for line in gzip.decompress((folder / "unicode/confusables-17.0.0.txt.gz").read_bytes()).decode().split("\n"):
        if found := re.match(r"([0-9A-F]+) ;\t([0-9A-F ]+) ;", line):
            groups[bare("".join(chr(int(code, 16)) for code in found[2].split()))].append(chr(int(found[1], 16)))
    found = {}
    for model, members in groups.items():
        if len(model) == 1:
            members.append(model)
        plain = "m" if model == "rn" else model
        if len(model) == 1 and not model.isascii():
            plain = (described(model) or ("", {"ĸ": "k"}.get(model, "")))[1]
        if is_letter(plain):
            found |= {each: "I" if plain == "l" and each.isupper() else plain for each in members}
    return found


def edits(word, written):
    """Each edit as three characters: its kind, then the letter meant and the one written, or the one before and it."""
    for tag, at, to in Levenshtein.editops(word, written):
        if tag == "replace":
            yield "=" + word[at] + written[to]
        else:
            text, place = (word, at) if tag == "delete" else (written, to)
            before = text[place] if text[place + 1 : place + 2] == text[place] else f" {text}"[place]
            yield ("-" if tag == "delete" else "+") + before + text[place]


def build(folder):
    seen, counts = defaultdict(lambda: defaultdict(Counter)), defaultdict(Counter)
    for row in rows(folder / "disguises/adword-train.csv.gz"):
        word, written, family = row["original_word"].lower(), row["word"], row["source"]
        if not (word.isascii() and word.isalpha()):
            continue
        if family in BY_LOOK and len(word) == len(written):
            for letter, character in zip(word, written, strict=True):
                if not character.isascii():
                    seen[character][family][letter] += 1
        elif family not in BY_LOOK and written.isascii() and sorted(word) != sorted(written := written.lower()):
            counts[family].update(edits(word, written))
            counts[family].update(f"#{before}{letter}" for before, letter in zip(f" {word}", f"{word} ", strict=True))

    looks, confusable = {}, twins(folder)
    for character in map(chr, range(0x80, 0x20000)):
        if regex.match(r"[\p{Cs}\p{DI}\s]", character):
            continue
        kind, plain = described(character) or (
            "lookalikes",
            confusable.get(character, confusable.get(bare(character), "")),
        )
        votes = {family: dict(letters) for family, letters in seen.get(character, {}).items()}
        if twin := confusable.get(character, confusable.get(character.upper(), "")).lower():
            votes["confusables"] = dict.fromkeys("il" if twin in "il" else twin, 4)
        spoken = anyascii(character).lower()
        if is_letter(spoken) and regex.match(r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Sc}\p{Sm}\p{So}]", character):
            votes["anyascii"] = {spoken: 2}
        if plain or votes:
            looks[character] = [kind, plain, votes]
    return looks, {family: dict(sorted(counts[family].items())) for family in sorted(counts)}
