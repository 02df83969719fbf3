"""What an attack is made of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING

from textspar.engine.helpers import Helpers
from textspar.engine.scheduler import Steps
from textspar.lexicon.words import STOP_WORDS
from textspar.specs import require
from textspar.text import Text

if TYPE_CHECKING:
    from textspar.attacks.trial import Trial

Candidates = Callable[[Text, int, Random], Iterable[str]]
"""Replacements for the word at a position."""

Constraint = Callable[[Text, int, str], bool]
"""Whether this word may be put at this position of the text as it now stands."""

Search = Callable[["Trial"], Steps[object]]


class Local:
    """Marks a part whose answer depends on the original alone, so it is asked once for each position."""


class ModelCandidates:
    def propose(self, helpers: Helpers, text: Text, position: int) -> Steps[list[str]]:
        raise NotImplementedError


class ModelConstraint:
    """Runs only on what the plain constraints let through."""

    def keep(self, helpers: Helpers, text: Text, position: int, words: dict[str, float]) -> Steps[dict[str, float]]:
        """The words that pass, each with its similarity to the text (0 if none is known)."""
        raise NotImplementedError


class TextConstraint:
    """Too costly for every candidate: runs only on a text that a search is about to adopt or report."""

    def holds(self, helpers: Helpers, text: Text) -> Steps[bool]:
        raise NotImplementedError


@dataclass(frozen=True)
class Attack:
    """Frozen settings that hold no model. The framework counts queries, enforces the cap and judges success."""

    name: str
    candidates: Candidates | ModelCandidates
    search: Search
    constraints: Sequence[Constraint | ModelConstraint | TextConstraint] = ()
    max_share: float = 1.0  # of the text's words that may change, rounded down
    min_edits: int = 1  # allowed even where the share gives fewer
    stop_words: frozenset[str] = field(default=STOP_WORDS, repr=False)
    prune: bool = False  # undo the edits that a success does not need
    version: int | None = field(default=None, repr=False)  # of the standard suite, if it is one of its threat models

    def __post_init__(self) -> None:
        require(0 <= self.max_share <= 1, f"{self.name}: max_share must be between 0 and 1, not {self.max_share}.")

    def cap(self, words: int) -> int:
        return max(int(self.max_share * words + 1e-9), self.min_edits)
