"""The parts from which to assemble a `textspar.Attack` of your own."""

from textspar.attacks.candidates import Bugs, Disguises, MaskedLM, Neighbours, RandomCharacters, Typos, WordNetSynonyms
from textspar.attacks.constraints import EditDistance, Fluency, PartOfSpeech, Similarity
from textspar.attacks.genetic import Genetic
from textspar.attacks.greedy import Greedy
from textspar.attacks.spar import Spar
from textspar.attacks.validity import Valid

__all__ = [
    "Bugs", "Disguises", "EditDistance", "Fluency", "Genetic", "Greedy", "MaskedLM", "Neighbours", "PartOfSpeech",
    "RandomCharacters", "Similarity", "Spar", "Typos", "Valid", "WordNetSynonyms",
]  # fmt: skip
