"""A language's words, keyboard, sounds and habits, behind one interface. Their data is in tables/languages.toml."""

from functools import cache

from textspar.core.specs import require
from textspar.core.text import Text
from textspar.lexicon.languages.english import English
from textspar.lexicon.languages.language import Language, tables

ENGLISH: Language = English("en")
_OTHER_CODES = {"nb": "no", "fil": "tl", "sh": "hr"}


def get(code: str) -> Language:
    """By its ISO 639-1 code. A region, as in de-CH, is ignored."""
    short = str(code).lower().replace("_", "-").partition("-")[0]
    return _by_code(_OTHER_CODES.get(short, short))


@cache
def _by_code(code: str) -> Language:
    if code not in tables():
        from textspar.lexicon.languages.detection import codes

        named = [each for each, table in tables().items() if table["name"].lower() == code]
        require(
            code in codes(),
            f"--language takes an ISO 639-1 code, such as {named[0] if named else 'de, es or zh'}, not '{code}'.",
        )
    return ENGLISH if code == "en" else Language(code)


def of(text: Text) -> Language:
    return _by_code(text.language)


__all__ = ["ENGLISH", "Language", "get", "of"]
