"""Several sources of candidates as one."""

from dataclasses import dataclass
from random import Random

from textspar.attacks.base import Candidates, Local
from textspar.core.text import Text


@dataclass(frozen=True)
class Union(Local):
    """The candidates of several of the parts above."""

    parts: tuple[Candidates, ...]

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        return [word for part in self.parts for word in part(text, position, rng)]
