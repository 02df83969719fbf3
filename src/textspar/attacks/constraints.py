"""What a replacement has to satisfy."""

from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from textspar.attacks.base import Local, ModelConstraint
from textspar.core.text import Text
from textspar.engine.helpers import Helpers
from textspar.engine.scheduler import Steps
from textspar.lexicon import languages, tagging

SENTENCE_ENCODER = languages.ENGLISH.sentence_encoder
CAUSAL_LM = "distilbert/distilgpt2"


@dataclass(frozen=True)
class PartOfSpeech(Local):
    """The new word can be what the old one is in this text."""

    noun_verb: bool = True  # a noun may become a verb, and the reverse

    def __call__(self, text: Text, position: int, word: str) -> bool:
        old, new = tagging.part(tagging.tag(text, position)), tagging.possible_parts(word)
        return old in new or (self.noun_verb and old in ("n", "v") and not new.isdisjoint("nv"))


@dataclass(frozen=True)
class FitsArticle(Local):
    """No "a awful" and no "an bad"."""

    def __call__(self, text: Text, position: int, word: str) -> bool:
        article = text.words[position - 1].lower() if position else ""
        return article not in ("a", "an") or (article == "an") == (word[0].lower() in "aeiou")


@dataclass(frozen=True)
class EditDistance:
    """At most so many characters differ from the original, summed over the edited words."""

    limit: int = 30

    def __call__(self, text: Text, position: int, word: str) -> bool:
        edits = {**text.edits, position: word}
        return sum(Levenshtein.distance(text.words[at], new) for at, new in edits.items()) <= self.limit


@dataclass(frozen=True)
class Similarity(ModelConstraint):
    """The cosine under a sentence encoder. With a window, a text of fewer words is not checked, as published."""

    threshold: float
    window: int | None = None
    to_previous: bool = False  # compare with the text before this edit, not with the original
    model: str = SENTENCE_ENCODER

    def keep(self, helpers: Helpers, text: Text, position: int, words: dict[str, float]) -> Steps[dict[str, float]]:
        if self.window and len(text) < self.window:
            return words
        reference = text if self.to_previous else text.with_edits({})
        before, after = text.around(position, self.window or None)
        texts = [
            reference[position].join(reference.around(position, self.window or None)),
            *(before + word + after for word in words),
        ]
        origin, *vectors = yield from helpers.ask("SentenceEncoder", self.model, texts)
        cosines = {word: float(origin @ vector) for word, vector in zip(words, vectors, strict=True)}
        return {word: cosine for word, cosine in cosines.items() if cosine >= self.threshold}


@dataclass(frozen=True)
class Fluency(ModelConstraint):
    """Keeps the words that a causal LM finds likeliest after the preceding words."""

    keep_best: int = 4
    context: int = 1
    model: str = CAUSAL_LM

    def keep(self, helpers: Helpers, text: Text, position: int, words: dict[str, float]) -> Steps[dict[str, float]]:
        if len(words) <= self.keep_best:
            return words
        context = " ".join(text[at] for at in range(max(0, position - self.context), position))
        chances = yield from helpers.ask("CausalLM", self.model, [(context, word) for word in words])
        best = sorted(zip(words, chances, strict=True), key=lambda pair: -pair[1])[: self.keep_best]
        return {word: words[word] for word, _ in best}
