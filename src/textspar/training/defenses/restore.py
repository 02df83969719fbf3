"""Gives the `restore` layer the user's words."""

from dataclasses import dataclass, replace

from textspar.core.specs import require
from textspar.core.text import fields_of
from textspar.layers.multilingual.layer import MultilingualRestorer, banded
from textspar.layers.multilingual.lexicon import key
from textspar.layers.restore import tables
from textspar.layers.restore.layer import CAUTION, Restorer
from textspar.lexicon.languages import ENGLISH, Language
from textspar.training.defenses.base import LayerDefense, Training

_CREDIT = "The word list is adapted from wordfreq, by Robyn Speer, and is under CC BY-SA 4.0."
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


def _folds(run: Training) -> bool:
    """Whether the network gets the same tokens with accents and capitals as without."""
    return run.network is not None and run.network.tokens.body("Góod") == run.network.tokens.body("good")


def _for_language(language: Language) -> MultilingualRestorer:
    layer = MultilingualRestorer(language.code, banded(language.costs), _CREDIT * bool(language.costs), tables.NEWEST)
    layer.unspaced, layer.compounds, layer.keyboard = language.unspaced, language.compounds, language.keyboard
    if language.pinyin:
        layer.syllables, layer.variants = language.pinyin.syllables(), language.pinyin.simplified()
    for family in ("unaccented", "latin"):
        for letter, forms in language.habits.get(family, {}).items():
            for form in forms if family == "latin" or len(forms[0]) > 1 else ():
                layer.spellings.setdefault(form, []).append(letter)
    return layer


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

    def layer(self, run: Training) -> Restorer | MultilingualRestorer:
        texts = (text for row in run.rows if not row.adversarial for text in fields_of(row.input))
        if run.language is ENGLISH:
            words, without = whole_words(run), self._left_out()
            return Restorer.fit(texts, words, run.keep, without, self.caution, self.slips, _folds(run))
        if missing := run.language.lacks("boundaries", "frequencies"):
            require(bool(run.rows), f"Without DATA, restore has no words to read with. {missing}")
            run.warn("missing-resource", f"restore knows only the words of the training texts. {missing}")
        known = " ".join(sorted({key(word) for word in whole_words(run) if len(word) > 1}))
        keep = sorted({key(word) for phrase in run.keep for word in phrase.split()})
        blank = replace(_for_language(run.language), known=known, keep=keep, without=sorted(self._left_out()))
        blank.folds = _folds(run)
        return blank.fitted(texts, lambda text: run.language.text(text).words, self.caution)
