"""Where a score is a sum over words, the search leaves out what cannot win, and loses no success by that."""

from dataclasses import asdict, dataclass
from random import Random

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import textspar
from textspar.attacks import suite
from textspar.attacks.searches import spar
from textspar.attacks.searches.reach import most_taken
from textspar.attacks.trial import overlapping
from textspar.core.text import Text
from textspar.engine.victim import Victim
from textspar.layers.backstop.layer import Backstop
from textspar.layers.backstop.words import CAPITALS, ODD
from textspar.layers.base import Layer, ScoringLayer, Stakes
from textspar.layers.restore import Restorer

GUILTY = ["prize", "claim", "winner", "urgent", "bonus", "offer"]
HARMLESS = ["home", "later", "dinner", "sorry", "form", "love"]
NEUTRAL = ["the", "from", "with", "your", "and", "now", "for"]


def message(rng, telling, count):
    words = rng.sample(telling, count) + rng.choices(NEUTRAL, k=8 - count)
    return " ".join(rng.sample(words, 8))


def fitted(vectorizer, final):
    rng = Random(0)
    texts = [message(rng, words, rng.randint(1, 3)) for words in [GUILTY, HARMLESS] * 100]
    return make_pipeline(vectorizer, final).fit(texts, ["spam", "ham"] * 100)


@pytest.fixture(scope="module")
def linear():
    return fitted(TfidfVectorizer(), LogisticRegression(C=10))


@dataclass
class Counting(ScoringLayer):
    """Blocks a text with more than one guilty word."""

    kind = "counting"

    def lead(self, written, read):
        return sum(word in GUILTY for word in written.split()) - 1.5

    def reason(self, written, read):
        return "guilty words"

    def stakes(self, written):
        worth = {word: {word: 1.0} for word in written.split() if word in GUILTY}
        return Stakes(self.lead(written, written), worth, str.split, 0)


def never_spam(texts):
    return [0.01] * len(texts)


never_spam.labels = ["ham", "spam"]


def results(model, texts, **options):
    rows = [(text, "spam") for text in texts]
    return sorted(textspar.audit(model, rows, ["typos"], progress=False, **options).results, key=lambda each: each.row)


def test_a_row_that_a_scorer_holds_is_closed_without_a_query():
    model = textspar.load(never_spam, layers=[Counting(1, 0.0, 0.0)])
    near, far = results(model, ["claim your prize from them", "claim your bonus prize from them"])
    assert (near.status, far.status, far.queries) == ("fooled", "held", 1)
    assert near.edits[0]["old"] in GUILTY


def test_a_higher_threshold_brings_a_row_within_reach():
    model = textspar.load(never_spam, layers=[Counting(1, 0.0, 0.0)])
    (result,) = results(model, ["claim your bonus prize from them"], threshold=0.7)
    assert result.status == "fooled"


def test_no_edits_take_more_off_the_backstop_than_its_stakes_say():
    rng, sources = Random(0), [make().candidates for make in (suite.typos, suite.unicode, suite.disguises)]
    sources.append(lambda text, at, rng: ["so", "and so then"])  # as a rewording, which keeps nothing of the word
    weights = {word: 1 + at / 2 for at, word in enumerate(GUILTY)} | {ODD: 1.0, CAPITALS: 0.5, "!": 0.7}
    backstop = Backstop(1, 0.0, 0.0, weights, 0.15, 2.0, 42.0, asdict(Restorer()))
    lowered = 0
    for _ in range(40):
        words = rng.choices([*GUILTY, *NEUTRAL, "PRIZE!", "bo nus", "claim/offer", "NOW!"], k=10)
        text = Text(" ".join(words))
        stakes = backstop.stakes(text.source)
        options = [[list(source(text, at, rng)) or [""] for source in sources] for at in range(len(text))]
        for _ in range(10):
            edited = text.with_edits({at: rng.choice(rng.choice(options[at])) for at in rng.sample(range(10), 3)})
            if not overlapping(edited):
                taken = stakes.lead - backstop.lead(edited.input, edited.input)
                assert taken <= sum(most_taken(text, *edit, stakes) for edit in edited.edits.items()) + 1e-9
                lowered += taken > 0.5
    assert lowered > 20  # so the bound was put to the test


def test_behind_a_repair_a_linear_model_loses_the_same_rows_for_fewer_queries(linear, monkeypatch):
    rng = Random(1)
    texts = [message(rng, GUILTY, count) for count in (1, 1, 1, 2, 2, 4)]
    model = textspar.load(linear, layers=[Restorer()])
    narrowed = results(model, texts)
    monkeypatch.setattr(spar, "narrow", lambda space: iter(()))
    whole = results(model, texts)
    assert [each.status for each in narrowed] == [each.status for each in whole]
    assert {each.status for each in whole} == {"fooled", "held"}
    assert narrowed[-1].queries == 1 < whole[-1].queries


def test_only_a_sum_over_words_behind_layers_that_keep_words_is_bounded(linear):
    @dataclass
    class Replacing(Layer):
        kind = "replacing"

    def terms(model, layer):
        return Victim(textspar.load(model, layers=[layer])).terms()

    assert terms(linear, Restorer())("Claim a pirze, later") == ("claim", "later")
    assert terms(linear, Replacing()) is None
    assert terms(fitted(TfidfVectorizer(analyzer="char"), LogisticRegression()), Restorer()) is None
    assert terms(fitted(TfidfVectorizer(), DecisionTreeClassifier()), Restorer()) is None
