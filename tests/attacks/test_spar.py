"""Our own search, on each kind of model."""

import tracemalloc
from dataclasses import dataclass, replace
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
import toy
from support import ROWS, sentence

import textspar
from textspar.attacks import recipes, runtime_warning
from textspar.attacks.constraints import Apart
from textspar.attacks.searches import spar
from textspar.attacks.searches.shortlist import Shortlist
from textspar.core.text import Text
from textspar.engine import goal
from textspar.engine.victim import Victim
from textspar.layers.base import FlagLayer
from textspar.models.classifier import GradientQuery
from textspar.parts import Layer, Spar, TextConstraint
from textspar.reports import markdown

# With one telling word, an edit can turn a text; with three, it cannot.
WORDS = {"positive": toy.GOOD, "negative": toy.BAD}
SHORT = [(f"the film was {word}", label) for label, words in WORDS.items() for word in words]
SHORT += [(" ".join(words[:3]), label) for label, words in WORDS.items()]


def sieve(threat="typos", **changes):
    return replace(recipes.spar(threat), **changes)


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
    assert all(each.estimates > 0 for each in ours.results if each.status == "fooled")
    assert not any(each.estimates for each in all_edits.results)
    assert 20 * sum(each.queries for each in ours.results) < sum(each.queries for each in all_edits.results)


def test_the_table_says_what_an_attacker_without_the_weights_needs(trained):
    ours = run(trained, SHORT[:4], sieve(max_share=0))
    (entry,) = ours.summary["attacks"].values()
    needed = [each.queries + each.estimates for each in ours.results if each.status != "misclassified"]
    assert entry["mean_queries_without_weights"] == sum(needed) / len(needed) > entry["mean_queries"]
    assert f"up to {sum(needed) / len(needed):,.0f} without the weights" in markdown.render(ours.document())
    opaque = run(textspar.load(trained).predict_proba, SHORT[:1], "deepwordbug", labels=ours.summary["labels"])
    assert "mean_queries_without_weights" not in opaque.summary["attacks"]["deepwordbug"]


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


@pytest.mark.parametrize("screened", [True, False])
def test_the_search_without_the_layers_is_brief(trained, screened):
    def work(model):
        return run(model, [("good great lovely", "positive")], sieve()).summary["usage"]["spar"]["forward_rows"]

    class Undo(Layer):
        kind = "undo"

        def rewrite(self, text, rng):
            return "good great lovely"

    bare = trained if screened else toy.model
    assert 2 < work(textspar.load(bare, layers=[Undo()])) < work(bare)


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


def test_a_long_text_out_of_reach_is_seldom_scored_whole():
    text, whole = " ".join(f"word{at}" for at in range(300)), []

    def model(texts):
        whole.extend(each for each in texts if len(each) > len(text) / 2)
        return [0.9 - toy.weight(each) / 100 for each in texts]

    assert textspar.attack(model, text, sieve()).status == "held"
    assert 40 < len(whole) < 600


def test_a_random_model_is_attacked():
    def noisy(texts, rng=np.random.default_rng(0)):  # noqa: B008
        return toy.logits(texts) + rng.normal(0, 0.1, (len(texts), 2))

    rows = [("the good film", "positive"), ("the dull film", "negative")]
    assert fooled(run(noisy, rows, sieve(), labels=toy.LABELS, scores="logits")) == fooled(
        run(toy.model, rows, sieve())
    )


def test_the_screen_traces_the_model_and_ranks_edits_as_it_does(trained):
    model, text = textspar.load(trained), Text("the film was good and funny")
    screener = model.inner.screener()
    (view,) = screener.views([GradientQuery(text.input, 0, 0, 1, text.spans, ())])
    assert view.scores == pytest.approx(model.scores([text.input])[0], abs=1e-4)
    edits = [(at, word) for at in (1, 3) for word in (*toy.GOOD, *toy.BAD)]
    (gains,) = screener.gains([(view, [(at, at, word) for at, word in edits])])
    scores = model.scores([text.replace(*edit).input for edit in edits])
    assert np.corrcoef(gains, scores[:, 0] - scores[:, 1])[0, 1] > 0.8


def test_needless_edits_are_undone_with_one_query_each(monkeypatch):
    text = " ".join(f"word{chr(97 + at)}" for at in range(20))

    def model(texts):  # only the last five words count, and only all together
        return [1 - 0.9 * all(word.isupper() for word in each.split()[-5:]) for each in texts]

    def loud(stages, may_screen):
        yield from stages.trial.attempt([stages.trial.text.with_edits(dict(enumerate(text.upper().split())))])

    monkeypatch.setattr(spar._Stages, "_search", loud)
    result = textspar.attack(model, text, sieve(max_share=1))
    assert ([edit["position"] for edit in result.edits], result.queries) == ([15, 16, 17, 18, 19], 22)


def test_the_probes_of_a_long_text_are_not_all_in_memory(monkeypatch):
    monkeypatch.setattr(goal, "_HELD", 1 << 16)
    text = " ".join(f"word{at:05}" for at in range(1500))

    def model(texts):
        return [0.9 if each.startswith("word00000 ") else 0.1 for each in texts]

    textspar.attack(model, "word00000 word00001", "deepwordbug")  # which imports all that is needed
    tracemalloc.start()
    result = textspar.attack(model, text, "deepwordbug")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.status, result.queries > 1500) == ("fooled", True)
    assert peak < 1500 * len(text) / 4


def test_a_slow_recipe_is_announced_with_an_estimate(monkeypatch, capsys):
    victim, texts = Victim(textspar.load(toy.model)), ["good " * 200] * 3
    victim.examine(["good film"])
    assert victim.pace() > 0
    monkeypatch.setattr(victim, "pace", lambda: 1e-3)
    for attack, inputs, budget in [
        (sieve(), texts, None),
        (recipes.deepwordbug(), ["good film"] * 200, None),
        (recipes.deepwordbug(), texts, 100),
    ]:
        runtime_warning.warn(attack, victim, inputs, 0, budget)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(Victim, "pace", lambda _: 1e-3)
    run(lambda texts: [0.1] * len(texts), [(text, "1") for text in texts], "deepwordbug")  # 600 x 1,000 characters
    assert "deepwordbug will be slow: roughly 10 minutes" in capsys.readouterr().err


def test_spar_alone_follows_gradients_and_never_the_screen(trained):
    attack = sieve(max_share=0, search=Spar())
    ours = run(trained, SHORT, attack)
    assert fooled(ours) == fooled(run(trained, SHORT, replace(attack, search=every_edit)))
    assert "success:gradient" in {each.stop for each in ours.results}
    assert "screened_edits" not in ours.summary["usage"]["spar"]


def test_the_one_slip_of_a_repair_is_found_though_no_score_hints_at_it():
    """The repair lets one typo of each word through, and only the last word's fools the model."""
    words = [f"word{one}{other}" for one in "abcdefghij" for other in "klmnopqrstuvwx"]

    class Leaky(Layer):
        kind = "leaky"

        def rewrite(self, text, rng):
            return " ".join(word.rstrip("!") for word in text.split())

    def model(texts):
        return [0.1 if "wrdjx" in text else 0.98765 - 1e-6 * sum(map(ord, text)) / len(text) for text in texts]

    attack = textspar.Attack("own", lambda text, at, rng: [text[at] + "!", "w" + text[at][2:]], Spar(1, 2), max_share=0)
    result = textspar.attack(textspar.load(model, layers=[Leaky()]), " ".join(words), attack)
    assert (result.stop, result.edits[0]["new"]) == ("success:sweep", "wrdjx")


@pytest.mark.parametrize("seed", range(3))
def test_with_labels_alone_the_few_words_that_count_are_found(seed):
    """All of four words among 27 must go, which one choice in 17,550 achieves."""
    words = [f"word{one}{other}" for one in "abc" for other in "defghijkl"]
    telling = set(Random(seed).sample(words, 4))

    def model(texts):
        return ["ham" if telling.isdisjoint(text.split()) else "spam" for text in texts]

    (result,) = run(model, [(" ".join(words), "spam")], sieve(), labels=["ham", "spam"], queries=300).results
    assert (result.stop, {edit["old"] for edit in result.edits}) == ("success:shrink", telling)


def test_threat_models_share_the_trace_of_a_row_and_find_what_they_do_alone(trained):
    both, alone = run(trained, SHORT, ["typos", "unicode"]), run(trained, SHORT, "unicode")
    assert [each for each in both.results if each.attack == "unicode"] == alone.results
    shared, own = (audit.summary["usage"]["unicode"].get("gradients", 0) for audit in (both, alone))
    assert own - shared >= sum(each.status != "misclassified" for each in alone.results) > 0


def test_the_models_answer_corrects_the_estimates_at_its_position():
    space = SimpleNamespace(banned=set(), margins={(): -5.0, ((0, "a"),): -5.0}, alive=lambda state: True)
    shortlist = Shortlist(SimpleNamespace(space=space, trial=SimpleNamespace(positions=[0, 1]), exact=False))
    shortlist._gains[()] = {(0, "a"): 3.0, (0, "b"): 2.5, (1, "c"): 1.0}
    assert shortlist.ranked(()) == [(1.0, (1, "c")), (0.5, (0, "b")), (0.0, (0, "a"))]


def test_words_that_a_network_cannot_tell_apart_cost_one_query(trained):
    def unknown(count):
        attack = textspar.Attack("own", lambda text, at, rng: [chr(0x3B1 + each) for each in range(count)], Spar())
        (result,) = run(trained, [("good great lovely", "positive")], replace(attack, max_share=0)).results
        return result.status, result.queries

    assert unknown(20) == unknown(1)
    assert unknown(1)[0] == "held"


def test_a_long_text_falls_to_edits_that_the_constraints_accept_together():
    rng = Random(0)
    text = " ".join(rng.choice(["good", "good", "film"]) for _ in range(900))

    def model(texts):
        return [1 / (1 + np.exp((each.count("fine") - 150) / 50)) for each in texts]

    attack = sieve(candidates=lambda text, at, rng: ["fine"] if text[at] == "good" else [], constraints=[Apart()])
    result = textspar.attack(model, text, replace(attack, max_share=0.3))
    positions = [edit["position"] for edit in result.edits]
    assert result.stop == "success:passages"
    assert 150 <= len(positions) < 170 and min(np.diff(positions)) > 1
