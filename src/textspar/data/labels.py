"""Matches the class names in data to a model's."""

from collections.abc import Mapping, Sequence

from textspar.core.errors import TextsparError
from textspar.core.specs import parse_pairs, require, unknown
from textspar.data import label_sets
from textspar.data.classes import Classes, key, several_labels
from textspar.settings.data import LabelMap


def _number(name: str) -> int | None:
    digits = key(name.strip().removeprefix("LABEL_"))
    return int(digits) if digits.isdecimal() and len(digits) < 10 else None


def _abbreviates(one: str, other: str) -> bool:
    """As "pos" does "positive". A longer start would also match opposites: "toxic" and "toxic-free"."""
    short, full = sorted((one, other), key=len)
    return len(short) == 3 and full.startswith(short) and full.isalpha()


def _by_name(name: str, labels: Sequence[str]) -> int | None:
    if labels.count(name) == 1:
        return labels.index(name)
    own, keys = key(name), [key(label) for label in labels]
    for found in (
        [at for at, other in enumerate(keys) if other == own],
        [at for at, other in enumerate(keys) if _abbreviates(own, other)],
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


def _given(label_map: LabelMap) -> Mapping[str, str]:
    return parse_pairs(label_map, "--label-map") if isinstance(label_map, str) else label_map or {}


def names_minus_one(label_map: LabelMap) -> bool:
    return any(key(str(name)) == "-1" for name in _given(label_map))


def _by_order(classes: Classes, labels: Sequence[str]) -> dict[str, int]:
    """A model whose classes have only numbers counts them as the data set does."""
    numbers = [str(index) for index in range(len(classes.order))]
    generic = list(labels) == [f"LABEL_{number}" for number in numbers]
    if not generic and (list(labels) != numbers or set(classes.order) == set(numbers)):
        return {}
    found = {name: at for name in classes if (at := _by_name(name, classes.order)) is not None}
    return found if len(found) == len(classes) else {}


def _unmatched(name: str, classes: Sequence[str], labels: Sequence[str]) -> TextsparError:
    """The map that it shows is left blank: a guess would be copied, and could cross the classes."""
    blank = ",".join(f"{each[:30].replace(',', '')}=CLASS" for each in classes[:5]) + ",..." * (len(classes) > 5)
    return TextsparError(
        several_labels(classes)
        or f"Cannot tell which of the model's classes is '{name[:60]}'. The data has: "
        f"{', '.join(each[:30] for each in classes[:20])}{', ...' * (len(classes) > 20)}. "
        f"The model has: {', '.join(labels)}. Say which is which with --label-map {blank}, "
        "putting one of the model's classes for each CLASS, or name the model's classes in order with --labels."
    )


def match(classes: Sequence[str], labels: Sequence[str], label_map: LabelMap = None) -> dict[str, int]:
    """Each of the data's classes as an index into the model's labels, where there is only one way to read them."""
    require(
        not (isinstance(classes, Classes) and classes.several),
        "The data's rows can have several labels, and the model gives each text one class. Keep one label for each "
        "row; or, if the model is multi-label, pass --scores sigmoid.",
    )
    return _match(classes, labels, label_map)


def match_heads(classes: Sequence[str], labels: Sequence[str], label_map: LabelMap = None) -> dict[str, int]:
    """As `match`, for a multi-label model. A lone column of 0 and 1 stands for the label that it is named after."""
    if not isinstance(classes, Classes) or classes.several or not classes or not label_sets.is_yes_or_no(classes):
        return _match(classes, labels, label_map)
    (head,) = _match([classes.column or "label"], labels, label_map).values()
    return {name: head for name in classes if label_sets.is_yes(name)}


def _match(classes: Sequence[str], labels: Sequence[str], label_map: LabelMap) -> dict[str, int]:
    given = _given(label_map)
    if isinstance(classes, Classes):
        has_room = "-1" in map(key, labels) or (len(classes) == 2 and len(labels) == 3)
        require(
            not (classes.minus_one_skipped and (names_minus_one(given) if given else has_room)),
            f"Rows labelled -1 were taken as unlabelled, but it may be a class of the model: {', '.join(labels)}. "
            "If it is, pass --keep-minus-one. If not, name the other classes with --label-map.",
        )
        if not given and (ordered := _by_order(classes, labels)):
            return ordered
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
        raise _unmatched(missing[0], classes, labels)
    return matched
