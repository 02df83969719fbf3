"""Words that a person still reads at a glance."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from random import Random

from textspar.attacks.base import Local
from textspar.core.specs import require, unknown
from textspar.core.text import Replacement, Text
from textspar.lexicon import languages
from textspar.lexicon.disguises import ALL_FAMILIES, disguised, mixtures
from textspar.lexicon.links import in_address


def chosen_families(only: str | None = None, without: str | None = None) -> tuple[str, ...]:
    """The families that remain, from lists such as `styled+spaced`."""
    kept = ALL_FAMILIES if only is None else only.split("+")
    dropped = [] if without is None else without.split("+")
    for name in (*kept, *dropped):
        if name not in ALL_FAMILIES:
            raise unknown("family of disguises", name, ALL_FAMILIES)
    return tuple(name for name in ALL_FAMILIES if name in kept and name not in dropped)


def _stays_whole(text: Text, position: int) -> bool:
    return in_address(text, position) or any(map(str.isnumeric, text.words[position]))


@dataclass(frozen=True)
class LegibleDisguises(Local):
    """A sample of a word's disguises, the families taking turns. Numbers, links and addresses get none."""

    families: tuple[str, ...] = ALL_FAMILIES
    count: int = 32

    def __post_init__(self) -> None:
        require(bool(self.families), "No family of disguises is left: 'without' names all that 'only' keeps.")
        require(
            "mixed" not in self.families or bool(mixtures(self.families)),
            "The family 'mixed' combines two of the others that are chosen, and these do not mix. "
            "Alone, it combines any two.",
        )

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        if _stays_whole(text, position):
            return []
        language = languages.of(text)
        found: list[str] = list(
            islice(disguised(text.words[position], rng, self.families, language=language), self.count)
        )
        for joined in self._joined(text, position):
            found.insert(rng.randrange(sum(map(language.has_family, self.families)) or 1), joined)
        return found[: self.count]

    def _joined(self, text: Text, position: int) -> Iterator[Replacement]:
        if "joined" in self.families and position + 1 < len(text) and not _stays_whole(text, position + 1):
            gap = text.source[text.spans[position][1] : text.spans[position + 1][0]]
            joined = text.words[position] + text.words[position + 1]
            if gap == " " and not languages.of(text).is_word(joined):  # "notable" is not "not able"
                yield Replacement(joined, "joined", joins=True)
