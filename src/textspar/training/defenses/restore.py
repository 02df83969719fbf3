"""Gives the `restore` layer the user's words."""

from dataclasses import dataclass

from textspar.core.text import fields_of
from textspar.layers.restore.layer import CAUTION, Restorer
from textspar.training.defenses.base import LayerDefense, Training

_WORD_STARTS = ("Ġ", "▁")  # of byte-level BPE and of SentencePiece; WordPiece marks the other tokens, with ##


def whole_words(run: Training) -> list[str]:
    """The words for which the network has a token of their own."""
    if run.network is None:
        return run.known
    tokenizer = run.network.tokens.tokenizer
    tokens = list(tokenizer.get_vocab())
    if len(starts := [token for token in tokens if token.startswith(_WORD_STARTS)]) > len(tokens) / 10:
        tokens = [tokenizer.convert_tokens_to_string([token]).strip() for token in starts]
    return [token for token in tokens if token.isalnum()]


@dataclass
class Restore(LayerDefense):
    """Read disguised words as a person does, by look, sound, typing and context. Honest words are left alone."""

    name = "restore"
    caution: float = CAUTION  # the evidence that a change needs
    slips: float | None = None  # more of it, for what may be hasty typing; by default chosen on the training texts
    without: str = ""  # kinds of reading to leave out, joined by +

    def __post_init__(self) -> None:
        Restorer(without=self._left_out())  # refuses a wrong name before any training

    def _left_out(self) -> list[str]:
        return self.without.replace("+", " ").split()

    def layer(self, run: Training) -> Restorer:
        texts = (text for row in run.rows if not row.adversarial for text in fields_of(row.input))
        return Restorer.fit(texts, whole_words(run), run.keep, self._left_out(), self.caution, self.slips)
