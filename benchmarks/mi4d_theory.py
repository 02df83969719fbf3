"""Does the overlap of convex hulls predict which rows a defense saves?

python benchmarks/mi4d_theory.py TEST_FILE MODEL...

Each MODEL is one seed of an undefended BERT or RoBERTa classifier, as `textspar study studies/cpu/mi4d.toml`
leaves in work/sst2_minilm_none_SEED/model. studies/mi4d.md has the method. This writes studies/hulls.svg too.
"""

import sys
from collections import defaultdict
from pathlib import Path
from random import Random

import hulls
import numpy as np
import torch
from saving import save
from sklearn.metrics import roc_auc_score

import textspar
from textspar.core.text import Text
from textspar.layers.published import MaskInsertion, RandomMasks

ATTACKS, ROWS = ["deepwordbug", "pwws"], 200
POINTS, DRAWS, MEASURED_DRAWS = 48, 25, 3
COLOURS = {"MI4D": "#0072b2", "RanMASK": "#d55e00", "Changed words masked": "#009e73", "Other words masked": "#777"}


class Probe:
    def __init__(self, name):
        network = textspar.load(name, precision="exact").inner.network
        self.model, self.tokens, self.labels = network.model, network.tokens, network.labels

    def encoded(self, text):
        return self.tokens.exact([text])[0]

    @torch.inference_mode()
    def run(self, rows):
        """For each row its logits, and the vectors that the first and the last attention layer average."""
        found, layers = [], self.model.base_model.encoder.layer
        for row in rows:
            out = self.model(torch.tensor([row.ids]), output_hidden_states=True)
            inputs = {"first": (layers[0], out.hidden_states[0]), "last": (layers[-1], out.hidden_states[-2])}
            values = {name: layer.attention.self.value(x)[0].double().numpy() for name, (layer, x) in inputs.items()}
            found.append((out.logits[0].numpy(), values))
        return found


def defended(probe, result, rng):
    """The copies of a success that each defense hands the model."""
    mask, text = probe.tokens.tokenizer.mask_token, Text(result.original)
    edits = {edit["position"]: edit["new"] for edit in result.edits}
    others = [at for at in range(len(text)) if at not in edits]
    others = rng.sample(others, min(len(edits), len(others)))
    attacked, voter = probe.encoded(result.adversarial), RandomMasks(DRAWS, 0.3, mask, "vote")
    return {
        "No defense": [attacked],
        "MI4D": [MaskInsertion(0.3, "head", "mask").retoken(attacked, probe.tokens, rng)],
        "RanMASK": [probe.encoded(voter.rewrite(result.adversarial, rng)) for _ in range(DRAWS)],
        "Changed words masked": [probe.encoded(text.with_edits(dict.fromkeys(edits, mask)).input)],
        "Other words masked": [probe.encoded(text.with_edits(edits | dict.fromkeys(others, mask)).input)],
    }


def measured(probe, result):
    """For each defense: whether it saves the row, and how far its hull is from the clean one in each layer."""
    ((_, clean),), truth = probe.run([probe.encoded(result.original)]), probe.labels.index(result.label)
    points = {name: hulls.sample(each, POINTS, np.random.default_rng(result.row)) for name, each in clean.items()}
    found, first_copy = {}, {}
    for defense, copies in defended(probe, result, Random(result.row)).items():
        runs = probe.run(copies)
        first_copy[defense] = runs[0][1]
        found[defense] = {"row": result.row, "saved": np.mean([logits.argmax() == truth for logits, _ in runs]) > 0.5}
        for layer, corners in clean.items():
            gaps = [hulls.distances(points[layer], values[layer]) for _, values in runs[:MEASURED_DRAWS]]
            found[defense][layer] = np.mean(gaps) / hulls.radius(corners)
    found["RanMASK"]["outside"] = {}  # how far its hull reaches out of MI4D's, which Corollary 1 says is not at all
    for layer, corners in clean.items():
        own = hulls.sample(first_copy["RanMASK"][layer], POINTS, np.random.default_rng(result.row))
        gap = hulls.distances(own, first_copy["MI4D"][layer]).mean()
        found["RanMASK"]["outside"][layer] = gap / hulls.radius(corners)
    return found


def of_model(model, data):
    probe, by_defense = Probe(model), defaultdict(list)
    for result in textspar.audit(model, data, ATTACKS, n=ROWS).results:
        for defense, row in measured(probe, result).items() if result.status == "fooled" else ():
            by_defense[defense].append(row)
    return by_defense


def predicts(rows, layer):
    """The chance that a saved row's hull is nearer than a lost one's, and its 95% interval from resampled texts."""
    saved, near, numbers = (np.array([row[key] for row in rows]) for key in ("saved", layer, "row"))
    if saved.all() or not saved.any():
        return {}
    groups, rng = [np.flatnonzero(numbers == each) for each in np.unique(numbers)], np.random.default_rng(0)
    samples = (np.concatenate([groups[at] for at in rng.integers(len(groups), size=len(groups))]) for _ in range(400))
    spread = [roc_auc_score(saved[each], -near[each]) for each in samples if len(set(saved[each])) > 1]
    return {"auroc": roc_auc_score(saved, -near), "interval": np.quantile(spread, [0.025, 0.975]).tolist()}


def figures(by_defense):
    found = {}
    for defense, rows in by_defense.items():
        found[defense] = {"saved": float(np.mean([row["saved"] for row in rows]))}
        for layer in ("first", "last"):
            found[defense][layer] = {"distance": float(np.mean([row[layer] for row in rows])), **predicts(rows, layer)}
    pairs = list(zip(by_defense["MI4D"], by_defense["RanMASK"], strict=True))
    nearer = {
        layer: float(np.mean([one[layer] <= other[layer] for one, other in pairs])) for layer in ("first", "last")
    }
    gaps = {layer: [row["outside"][layer] for row in by_defense["RanMASK"]] for layer in ("first", "last")}
    outside = {layer: {"mean": float(np.mean(each)), "least": float(min(each))} for layer, each in gaps.items()}
    return {"successes": len(pairs), "defenses": found, "mi4d_nearer_than_ranmask": nearer, "ranmask_outside": outside}


def plot(by_defense):
    """The share of rows saved against their distance, by quarters of each defense's rows."""
    parts = ['<rect width="720" height="330" fill="#fff"/>']
    for left, layer in ((60, "first"), (410, "last")):
        lines = {}
        for defense in COLOURS:
            ordered = np.array(sorted((row[layer], row["saved"]) for row in by_defense[defense]))
            lines[defense] = [quarter.mean(0) for quarter in np.array_split(ordered, 4)]
        widest = np.ceil(10 * max(x for line in lines.values() for x, _ in line)) / 10
        for share in (0, 0.5, 1):
            x, y = left + 290 * share, 250 - 200 * share
            parts.append(
                f'<path d="M{left} {y}h290" stroke="#ddd"/><text x="{left - 38}" y="{y + 4}">{share:.0%}</text>'
            )
            parts.append(f'<text x="{x}" y="268" text-anchor="middle">{widest * share:.2f}</text>')
        for defense, line in lines.items():
            places = [(left + 290 * x / widest, 250 - 200 * y) for x, y in line]
            path = " ".join(f"{x:.0f},{y:.0f}" for x, y in places)
            parts.append(f'<polyline points="{path}" fill="none" stroke="{COLOURS[defense]}" stroke-width="2"/>')
            parts += [f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="{COLOURS[defense]}"/>' for x, y in places]
        parts.append(f'<text x="{left}" y="30" font-weight="bold">Rows saved, by distance in the {layer} layer</text>')
        parts.append(f'<text x="{left + 145}" y="288" text-anchor="middle">Distance from the clean hull</text>')
    for left, (defense, colour) in zip((60, 150, 270, 470), COLOURS.items(), strict=True):
        parts.append(f'<text x="{left}" y="318" fill="{colour}">● {defense}</text>')
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 330" font-family="sans-serif" font-size="13">'
    return "\n".join([head, *parts, "</svg>\n"])


if __name__ == "__main__":
    data, *models = sys.argv[1:]
    seeds = [of_model(model, data) for model in models]
    by_defense = {defense: [row for seed in seeds for row in seed[defense]] for defense in seeds[0]}
    save("mi4d_theory", "hulls", figures(by_defense) | {"seeds": [figures(seed) for seed in seeds]})
    (Path(__file__).parent.parent / "studies/hulls.svg").write_text(plot(by_defense), encoding="utf-8")
