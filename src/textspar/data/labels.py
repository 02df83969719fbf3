"""Matches the class names in data to a model's."""

from collections.abc import Mapping, Sequence

from textspar.data.tables import squeeze
from textspar.errors import TextsparError
from textspar.specs import parse_pairs, unknown

LabelMap = str | Mapping[str, str] | None


def _number(name: str) -> int | None:
    whole, _, fraction = name.strip().removeprefix("LABEL_").partition(".")
    return int(whole) if whole.isdecimal() and len(whole) < 10 and not fraction.strip("0") else None


def _abbreviates(one: str, other: str) -> bool:
    """As "pos" does "positive". A longer start would also match opposites: "toxic" and "toxic-free"."""
    short, full = sorted((one, other), key=len)
    return len(short) == 3 and full.startswith(short)


def _by_name(name: str, labels: Sequence[str]) -> int | None:
    key, keys = squeeze(name), [squeeze(label) for label in labels]
    for found in (
        [at for at, label in enumerate(labels) if label == name],
        [at for at, other in enumerate(keys) if other == key],
        [at for at, other in enumerate(keys) if key.isalpha() and _abbreviates(key, other)],
    ):
        if len(found) == 1:
            return found[0]
    return None


def find(name: str, labels: Sequence[str], flag: str, matched: Mapping[str, int] | None = None) -> int:
    """One class that the user named as the data does (see `match`) or as the model does, or numbered from 0."""
    if matched and (at := _by_name(str(name), list(matched))) is not None:
        return list(matched.values())[at]
    index = _by_name(str(name), labels)
    index = _number(str(name)) if index is None else index
    if index is None or index >= len(labels):
        raise unknown(f"class for {flag}", name, labels)
    return index


def match(classes: Sequence[str], labels: Sequence[str], label_map: LabelMap = None) -> dict[str, int]:
    """Each of the data's classes as an index into the model's labels, where there is only one way to read them."""
    given = parse_pairs(label_map, "--label-map") if isinstance(label_map, str) else label_map or {}
    keys, targets = list(map(str, given)), [find(label, labels, "--label-map") for label in given.values()]
    matched = {name: targets[at] for name in classes if (at := _by_name(name, keys)) is not None}
    rest = [name for name in classes if name not in matched]
    numbers = {name: number for name in rest if (number := _number(name)) is not None}
    named = {name: index for name in rest if (index := _by_name(name, labels)) is not None}
    if not numbers.keys() <= named.keys():  # they count from 0 or from 1
        starts = [start for start in (0, 1) if all(0 <= number - start < len(labels) for number in numbers.values())]
        if len(numbers) < len(rest):  # beside names, numbers are the model's own indices
            starts = starts[:1]
        named = {name: index for name, index in named.items() if name not in numbers}
        if len(starts) == 1:
            named |= {name: number - starts[0] for name, number in numbers.items()}
    matched |= named
    if missing := [name for name in classes if name not in matched]:
        example = ",".join(f"{name[:30]}={label}" for name, label in zip(classes, labels, strict=False))
        raise TextsparError(
            f"Cannot tell which of the model's classes is '{missing[0][:60]}'. The data has: "
            f"{', '.join(name[:30] for name in classes[:20])}"
            f"{', ...' if len(classes) > 20 else ''}. The model has: {', '.join(labels)}. "
            f"Say which is which, as in --label-map {example}, or name the model's classes in order with --labels."
        )
    return matched
