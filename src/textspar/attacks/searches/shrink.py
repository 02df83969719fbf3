"""A search for models whose scores do not move under a few edits: labels only, votes, or rounded probabilities.

Edit far more words than the cap allows, until the model reacts; then drop and exchange edits while it still does.
"""

from textspar.attacks.trial import Trial
from textspar.core.text import Text
from textspar.engine.scheduler import Steps

_BATCH = 24
_PATIENCE = 5  # batches without progress


def shrink(trial: Trial, options: dict[int, list[str]], baseline: float, starts: int = 2) -> Steps[list[Text]]:
    """Returns the texts with the fewest edits that moved the model."""
    best: list[Text] = []
    rng, goal, positions = trial.rng, trial.goal, list(options)
    seen: set[tuple[tuple[int, str], ...]] = set()

    def scattered() -> Text:
        chosen = rng.sample(positions, rng.randint((len(positions) + 1) // 2, len(positions)))
        return trial.text.with_edits({position: rng.choice(options[position]) for position in chosen})

    def varied(parent: Text, settled: bool) -> Text:
        edits = dict(parent.edits)
        if len(edits) > trial.cap and (settled or rng.random() < 0.5):
            for position in rng.sample(list(edits), min(rng.randint(1, 1 + len(edits) // 3), len(edits) - trial.cap)):
                del edits[position]
            if rng.random() < 0.4:
                return trial.text.with_edits(edits)
        position = rng.choice(list(edits))
        if rng.random() < 0.3:
            del edits[position]
            position = rng.choice([other for other in positions if other not in edits])
        return trial.text.with_edits({**edits, position: rng.choice(options[position])})

    for _ in range(starts):
        moved: list[tuple[int, float, Text]] = []  # texts that the model reacts to: fewest edits first, then by margin
        idle = 0
        while idle < _PATIENCE:
            made = (varied(rng.choice(moved)[2], moved[0][1] < 0) if moved else scattered() for _ in range(4 * _BATCH))
            fresh = {key: text for text in made if (key := tuple(text.edits.items())) not in seen}
            texts = list(fresh.values())[:_BATCH]
            seen.update(list(fresh)[:_BATCH])
            scores = yield from goal.scores([text.input for text in texts])
            margins = goal.margins(scores).tolist()
            allowed = [index for index, text in enumerate(texts) if len(text.edits) <= trial.cap]
            kept = scores[allowed]
            yield from trial.claim([texts[index] for index in allowed].__getitem__, kept)
            for index, margin in zip(allowed, goal.margins(kept).tolist(), strict=True):
                margins[index] = margin
            before = moved[0][:2] if moved else None
            new = [(max(len(t.edits), trial.cap), -m, t) for t, m in zip(texts, margins, strict=True) if m > baseline]
            moved = sorted(new + moved, key=lambda entry: entry[:2])[:4]
            idle = 0 if moved and moved[0][:2] != before else idle + 1
        if not moved:
            break
        best += [text for _, _, text in moved]
    return best
