"""Where a score is a sum over words, what an edit can gain at best is known before the layers have read it.

Reading is what a search on a defended model spends its time on. So it is spared for the words that can be part of no
success, and a row with no other words is closed at once.
"""

from collections.abc import Callable, Hashable, Mapping
from itertools import dropwhile

import numpy as np

from textspar.attacks.searches.space import Space
from textspar.core.text import Replacement, Rewrite, Text
from textspar.engine.scheduler import Steps, gather
from textspar.layers.base import Stakes

_LONGEST = 256  # words; a longer text allows so many edits that hardly a word is ruled out
# A repair may misread a candidate as a word that helps, and a text's norm bends the sum. Together, these were seen to
# add up to about this share of the most that one word moves the text, either way.
_LUCK = 0.6

Hopes = Callable[[int], Mapping[str, float]]
"""For a position, the most that each of its candidates can gain."""


def narrow(space: Space) -> Steps[None]:
    """Leave the trial only the positions that may be part of a success. The original has been scored."""
    trial, victim, goal = space.trial, space.victim, space.trial.goal
    if not space.rewrites or len(trial.positions) > _LONGEST:
        return
    _, falling = goal.rivals(space.scores[()])
    stakes, terms = victim.model.stakes(trial.text.input, trial.text.field, falling), victim.terms()
    if stakes:
        yield from _by_stakes(space, stakes)
    elif terms and not goal.at_floor(space.scores[()]):
        yield from _by_weights(space, terms)


def _all_options(space: Space) -> Steps[dict[int, list[str]]]:
    found = yield from gather(map(space.options, space.trial.positions))
    return {at: words for at, words in zip(space.trial.positions, found, strict=True) if words}


def _by_stakes(space: Space, stakes: Stakes) -> Steps[None]:
    """A second scorer blocks a text whatever the model says, so its bound holds in front of any model."""
    text = space.trial.text
    chunks = set(text.source.split())
    unplaced = (worth for chunk, worth in stakes.worth.items() if chunk not in chunks)  # any edit might remove those
    distance = stakes.lead - sum(sum(worth.values()) for worth in unplaced)
    options = yield from _all_options(space)
    unread = stakes._replace(features=lambda _: ())
    best = {at: max(most_taken(text, at, word, unread) for word in words) for at, words in options.items()}

    def hopes(at: int) -> dict[str, float]:
        return {word: most_taken(text, at, word, stakes) for word in options[at]}

    yield from _keep_useful(space, best, hopes, distance)


def most_taken(text: Text, position: int, word: str, stakes: Stakes) -> float:
    """The most that an edit takes off the scorer's lead."""
    (start, end), new = text.spans[position], word
    if _is_wide(word):
        start, end, new = text.replace(position, word).splice(position)
    before = text.source[text.source.rfind(" ", 0, start) + 1 : start]
    after = text.source[end:].partition(" ")[0]
    old, edited = (before + text.source[start:end] + after).split(), (before + new + after).split()
    changed = [stakes.worth[chunk] for chunk in old if chunk in stakes.worth and edited.count(chunk) < old.count(chunk)]
    kept = stakes.features(" ".join(edited)) if changed else ()
    lost = sum([amount for worth in changed for feature, amount in worth.items() if feature not in kept])
    return lost + stakes.calm * max(len(edited) - len(old), 0)


def _by_weights(space: Space, terms: Callable[[str], Hashable]) -> Steps[None]:
    """A linear model loses the old word, and gets those that it knows in the new one, unless a repair comes between."""
    goal, text, bare = space.trial.goal, space.trial.text, space.victim.without_layers()
    assert bare is not None
    options = yield from _all_options(space)
    kinds = {at: [word if _is_wide(word) else terms(word) for word in words] for at, words in options.items()}
    examples = {at: dict(zip(kinds[at], words, strict=True)) for at, words in options.items()}
    inputs = [each for at in options for each in (text.without(at), *text.variants(at, examples[at].values()))]
    goal.estimates += len(inputs)
    deleted = goal.margins((yield from goal.charged_scores(map(text.without, options)))) - space.margins[()]
    unrepaired = iter(goal.margins(np.array((yield from bare.ask(bare.approximate_scores, inputs, goal.rng)))).tolist())
    hopes: dict[int, dict[str, float]] = {}
    for at, gain in zip(options, deleted.tolist(), strict=True):
        without = next(unrepaired)
        by_kind = {kind: gain + next(unrepaired) - without for kind in examples[at]}
        hopes[at] = {word: by_kind[kind] for word, kind in zip(options[at], kinds[at], strict=True)}
    moves = (abs(gain) for gains in hopes.values() for word, gain in gains.items() if not _is_wide(word))
    luck = _LUCK * max(moves, default=0)
    best = {at: max(0, *gains.values()) for at, gains in hopes.items()}
    yield from _keep_useful(space, best, hopes.__getitem__, -space.margins[()] - luck)


def _is_wide(word: str) -> bool:
    """Whether it replaces more than its own word."""
    return isinstance(word, Rewrite) or (isinstance(word, Replacement) and word.joins)


def _keep_useful(space: Space, best: dict[int, float], hopes: Hopes, distance: float) -> Steps[None]:
    """An edit is useful if it and the best at other positions, as many as are allowed, go this far.

    Args:
        space: It is left with the useful edits, the most hopeful first.
        best: For each position, a quick bound on its hopes.
        hopes: Is asked only about the positions that this leaves in doubt.
        distance: From the original to the goal.
    """
    known: dict[int, Mapping[str, float]] = {}

    def look_at(position: int) -> Mapping[str, float]:
        if position not in known:
            known[position] = hopes(position)
            space.prefer(position, known[position])
        return known[position]

    while True:
        top = sorted(best, key=lambda at: -best[at])[: space.trial.cap]
        surplus = sum(best[at] for at in top) - distance
        position = next((at for at in top if at not in known), None)
        if position is None or surplus < 0:
            break
        best[position] = yield from _best_left(space, position, look_at(position))
    needed = {at: max(best[at], best[top[-1]]) - surplus for at in best}
    space.trial.positions = [at for at in best if best[at] >= needed[at]]
    for at in space.trial.positions:
        space.drop(at, [word for word, gain in look_at(at).items() if max(gain, 0) < needed[at]])


def _best_left(space: Space, position: int, gains: Mapping[str, float]) -> Steps[float]:
    """The best of a position's gains, without those of its first candidates if the layers undo them."""
    first = next(iter((yield from space.words(position, 1))), None)
    left = dropwhile(lambda word: word != first, (yield from space.options(position)))
    return max([0, *(gains[word] for word in left)])
