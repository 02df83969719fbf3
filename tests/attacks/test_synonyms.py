"""The threat model `synonyms`, and the suite's versions."""

from random import Random
from types import SimpleNamespace

import pytest
import torch
import toy
import transformers

from textspar.attacks import validity
from textspar.attacks.candidates.synonyms import Synonyms
from textspar.attacks.constraints import Apart, FitsSentence
from textspar.core.text import Text
from textspar.engine.helpers import Helpers
from textspar.engine.scheduler import run_one


def options(marked):
    """For the word that follows the star."""
    text = Text(marked.replace("*", ""))
    return Synonyms()(text, len(Text(marked.partition("*")[0])), Random(0))


def test_a_synonym_takes_the_words_form_and_case():
    assert "films" in options("these *movies are long")
    assert "detested" in options("we *hated it")
    assert "Terrible" in options("*Awful acting")
    assert "HUGE" in options("a *BIG prize")


@pytest.mark.parametrize(
    ("free", "fixed"),
    [
        ("a *big room", "the *big bang"),
        ("two *strong coffees", "two *strong suits"),
        ("see the *movies", "see www.example.com/*movies"),
        ("*Huge crowds came", "*Huge Ant came"),
    ],
)
def test_phrases_and_names_are_left_alone(free, fixed):
    assert options(free)
    assert not options(fixed)


def test_a_rare_sense_gives_no_synonym():
    assert "chart" not in options("the *plot was thin")
    assert "terrible" not in options("a *terrific cast")


def test_edits_keep_apart():
    text = Text("a very good long film").replace(2, "fine")
    assert [Apart()(text, position, "x") for position in (0, 1, 3, 4)] == [True, False, False, True]


def test_fit_is_the_masked_lms_own(tiny):
    model = transformers.AutoModelForMaskedLM.from_pretrained(tiny["masked"]).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny["masked"])
    with torch.no_grad():
        logits = model(**tokenizer("the [MASK] film", return_tensors="pt")).logits[0, 2]
    words = [*toy.GOOD[1:], *toy.BAD]
    drops = {word: float(logits[tokenizer.vocab["good"]] - logits[tokenizer.vocab[word]]) for word in words}
    ranked = sorted(words, key=drops.get)
    check = FitsSentence((drops[ranked[4]] + drops[ranked[5]]) / 2, tiny["masked"])
    kept = run_one(check.keep(Helpers(fast=False), Text("the good film"), 1, dict.fromkeys([*words, "zzz"], 0.0)))
    assert set(kept) == set(ranked[:5])


@pytest.mark.parametrize("words", [100, 5000])
def test_changes_are_found_in_a_text_of_any_length(words):
    old = [f"w{at % 700}" if at % 2 else "the" for at in range(words)]
    new = [*old[:10], "in", "serted", *old[10:50], "other", *old[51:-1]]
    found = validity.changes(Text(" ".join(old)), Text(" ".join(new)))
    assert found == [(10, 10, 10, 12), (50, 51, 52, 53), (words - 1, words, words + 1, words + 1)]


@pytest.mark.parametrize("at", [0, 45, 500, 958, 999])
def test_an_edit_is_judged_as_in_the_whole_text_without_reading_it(at, monkeypatch):
    def passages(check):
        asked = []

        def ask(kind, name, items):
            asked.extend(items)
            yield from ()
            return [True]

        assert run_one(check(SimpleNamespace(ask=ask)))
        return asked

    text = Text(" ".join(f"w{chr(97 + each % 23)}{'.' if each % 17 == 0 else ''}" for each in range(1000)))
    text = text.replace(at, "other")
    whole = passages(lambda helpers: validity.check(helpers, text.source, text.render()))
    changes, read = validity.changes, []
    monkeypatch.setattr(validity, "changes", lambda old, new: read.append(len(old)) or changes(old, new))
    assert passages(lambda helpers: validity.Valid().holds(helpers, text)) == whole != []
    assert read[0] < 100
