"""Version 2 of spar's search, on each kind of model."""

from dataclasses import dataclass, replace
from random import Random

import numpy as np
import pytest
import toy
from support import ROWS, sentence

import textspar
from textspar.attacks import recipes
from textspar.core.text import Text
from textspar.layers.base import FlagLayer
from textspar.parts import Layer, Sieve, TextConstraint

# With one telling word, an edit can turn a text; with three, it cannot.
WORDS = {"positive": toy.GOOD, "negative": toy.BAD}
SHORT = [(f"the film was {word}", label) for label, words in WORDS.items() for word in words]
SHORT += [(" ".join(words[:3]), label) for label, words in WORDS.items()]


def sieve(threat="typos", **changes):
    return replace(recipes.spar(threat), search=Sieve(), **changes)


def run(model, rows, attack, **options):
    return textspar.audit(model, rows, attack, n="all", progress=False, **options)


def fooled(audit):
    return {result.row for result in audit.results if result.status == "fooled"}


def every_edit(trial):
    for position in trial.positions:
        words = yield from trial.options(trial.text, position)
        yield from trial.attempt_words(trial.text, position, list(words))


def test_the_screen_finds_what_exhaustive_search_does_in_few_passes(trained):
    attack = sieve(max_share=0)
    ours, all_edits = run(trained, SHORT, attack), run(trained, SHORT, replace(attack, search=every_edit))
    assert 3 < len(fooled(all_edits)) < len(SHORT)
    assert fooled(ours) == fooled(all_edits)
    assert {result.stop for result in ours.results} >= {"success:screen", "exhausted"}
    assert 20 * sum(each.queries for each in ours.results) < sum(each.queries for each in all_edits.results)


def test_a_row_does_not_depend_on_the_others(trained):
    together = run(trained, SHORT, sieve()).results
    assert [each for count in (1, 7) for each in run(trained, SHORT[:count], sieve()).results] == [
        *together[:1],
        *together[:7],
    ]


@pytest.mark.parametrize("screened", [True, False])
def test_a_spent_budget_is_marked(trained, screened):
    model = trained if screened else toy.model
    free, short = run(model, SHORT, sieve()), run(model, SHORT, sieve(), queries=3)
    assert any(each.queries > 3 and each.status == "held" for each in free.results)
    for whole, cut in zip(free.results, short.results, strict=True):
        assert cut.queries <= 3
        assert cut.status != "held" or cut.stop == ("budget" if whole.queries > 3 else "exhausted")


def test_a_refused_edit_is_replaced_by_an_allowed_one(trained):
    free = run(trained, SHORT, sieve())
    found = {edit["new"] for result in free.results for edit in result.edits}

    @dataclass(frozen=True)
    class Others(TextConstraint):
        def holds(self, helpers, text):
            yield from ()
            return found.isdisjoint(text.edits.values())

    bound = run(trained, SHORT, sieve(constraints=[Others()]))
    assert found and found.isdisjoint(edit["new"] for result in bound.results for edit in result.edits)
    assert len(fooled(bound)) >= len(fooled(free)) - 1


@dataclass
class Repair(Layer):
    """Mends any word by its ends, except that after "the" it misreads one with an inner z."""

    kind = "repair"

    def rewrite(self, text, rng):
        known = {(word[0], word[-1]): word for word in toy.GOOD[:1]}
        words = text.split(" ")
        return " ".join(
            "bad" if before == "the" and word[:1] == "g" and "z" in word else known.get((word[:1], word[-1:]), word)
            for before, word in zip(["", *words], words, strict=False)
        )


@pytest.mark.parametrize("screened", [True, False])
def test_behind_a_repair_only_what_it_misreads_in_context_is_tried(trained, screened):
    model = textspar.load(trained if screened else toy.model, layers=[Repair()])
    misread, repaired = run(
        model, [("was the good and", "positive"), ("was and good the", "positive")], sieve()
    ).results
    assert (misread.status, "z" in misread.edits[0]["new"]) == ("fooled", True)
    assert (repaired.status, repaired.queries, misread.queries < 10) == ("held", 1, True)


@dataclass
class Strict(FlagLayer):
    """Marks any unknown word, unless it has a q."""

    kind = "strict"

    def flags(self, text):
        return any("q" not in word and word not in f"the film was {toy.GOOD} {toy.BAD}" for word in text.split())


@pytest.mark.parametrize("screened", [True, False])
def test_a_flag_that_marks_most_candidates_is_got_round(trained, screened):
    model, attack = textspar.load(trained if screened else toy.model, layers=[Strict()]), sieve(max_share=0)
    ours, all_edits = (
        {each.row: each.flagged for each in run(model, SHORT, search).results if each.status == "fooled"}
        for search in (attack, replace(attack, search=every_edit))
    )
    assert ours == all_edits and set(ours.values()) == {True, False}


def test_where_the_screen_misses_part_of_the_model_every_stage_runs(trained):
    model = textspar.load(trained)
    inner = model.inner.network.model.bert.encoder.layer[0].output
    inner.register_forward_hook(lambda module, arguments, output: output.flip(2))  # which the screen knows nothing of
    texts = [text for text, _ in SHORT[-4:]]
    rows = list(zip(texts, model.predict(texts), strict=True))
    held = [each for each in run(model, rows, sieve()).results if each.status == "held"]
    assert held and all(each.queries > 100 for each in held)


def test_rounding_or_hiding_the_scores_changes_little():
    def rounded(texts):
        return toy.model(texts).round(2)

    def labels(texts):
        return [toy.label(text) for text in texts]

    rows = [(text, toy.label(text)) for text, _ in ROWS[:24]]
    found = [
        len(fooled(run(each, rows, sieve(max_share=0.3), labels=toy.LABELS))) for each in (toy.model, rounded, labels)
    ]
    assert min(found) > 4 and max(found) < 24
    assert abs(found[0] - found[1]) <= 1 and found[0] - found[2] <= 2


def test_ten_times_the_words_cost_at_most_fifteen_times_as_much():
    def cost(words):
        rng, read = Random(words), []
        text = " ".join(sentence(rng, "positive", 16) for _ in range(words // 16))

        def model(texts):
            read.extend(each.count(" ") + 1 for each in texts)
            return toy.logits(texts)

        (result,) = run(model, [(text, "positive")], sieve(), labels=toy.LABELS, scores="logits").results
        assert (result.stop, toy.label(result.adversarial)) == ("success:passages", "negative")
        assert len(result.edits) <= 0.15 * len(Text(text))
        return sum(read)

    assert cost(8000) <= 15 * cost(800)


def test_a_random_model_is_attacked():
    def noisy(texts, rng=np.random.default_rng(0)):  # noqa: B008
        return toy.logits(texts) + rng.normal(0, 0.1, (len(texts), 2))

    rows = [("the good film", "positive"), ("the dull film", "negative")]
    assert fooled(run(noisy, rows, sieve(), labels=toy.LABELS, scores="logits")) == fooled(
        run(toy.model, rows, sieve())
    )
