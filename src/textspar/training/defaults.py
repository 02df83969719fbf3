"""Which defenses `harden` uses when none is named."""

from collections import Counter
from collections.abc import Sequence

from textspar.core import privacy
from textspar.core.text import WORD, fields_of
from textspar.data.examples import Example
from textspar.layers.stable import is_spelt, stable_key
from textspar.lexicon.languages import ENGLISH, Language
from textspar.training.defenses import registry
from textspar.training.defenses.base import Learner
from textspar.training.defenses.restore import RARE_SHARE
from textspar.training.defenses.stable import general_costs

_FEWEST_ROWS = 2000  # to tell which words point to different classes, and so must be kept apart
_MOST_UNLISTED = 0.05  # of the words, which `stable` reads as unknown or as others
_SAMPLED = 5000  # rows


def default_defenses(learner: Learner, rows: Sequence[Example], language: Language, is_filter: bool) -> Sequence[str]:
    if is_filter:
        return registry.FILTER_DEFAULT
    if learner.network is None:
        return registry.ESTIMATOR_DEFAULT
    # A trained classifier has learnt to tell apart the words that `stable` merges.
    is_new = learner.network.kind == "transformer" and not learner.fitted and not learner.trainee.rule.multi_label
    return registry.STABLE_DEFAULT if is_new and suits_stable(rows, language) else registry.DEFAULT


def suits_stable(rows: Sequence[Example], language: Language) -> bool:
    """Whether the rows are plenty, in plain English, and not a filter's, whose evidence may be in how it is spelt."""
    if language is not ENGLISH or len(rows) < _FEWEST_ROWS:
        return False
    classes = Counter(row.label for row in rows)
    if len(classes) == 2 and min(classes.values()) < RARE_SHARE * len(rows):
        return False

    def words_of(text: str) -> list[str]:
        return [key for key in map(stable_key, WORD.findall(text)) if is_spelt(key)]

    sample = [row.input for row in rows[:: len(rows) // _SAMPLED + 1]]
    listed = {*map(stable_key, general_costs(language)), *privacy.storable_counts(sample, words_of).words}
    words = [word for value in sample for text in fields_of(value) for word in words_of(text)]
    return sum(word not in listed for word in words) < _MOST_UNLISTED * len(words)
