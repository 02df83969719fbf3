"""What a model's layers change in honest texts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from textspar.core.text import ROUGH_WORD, Input, fields_of
from textspar.models.classifier import Classifier
from textspar.records.model import Changes

_EXAMPLES, _LONGEST = 20, 60


def _differences(written: list[str], read: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    for kind, start, end, new_start, new_end in SequenceMatcher(None, written, read).get_opcodes():
        old, new = written[start:end], read[new_start:new_end]
        if kind != "equal" and len(old) == len(new):
            yield from (([one], [other]) for one, other in zip(old, new, strict=True) if one != other)
        elif kind != "equal":
            yield old, new


def changes(model: Classifier, inputs: Sequence[Input]) -> Changes:
    """A word here is whatever stands between spaces, or two characters of a script without them."""
    found, rows, words = Counter[tuple[str, str]](), 0, 0
    for value, as_read in zip(inputs, model.read(inputs), strict=True):
        if value != as_read:
            rows += 1
            for old, new in _differences(*(ROUGH_WORD.findall(" ".join(fields_of(each))) for each in (value, as_read))):
                words += len(old)
                found[" ".join(old)[:_LONGEST], " ".join(new)[:_LONGEST]] += 1
    return {
        "rows": len(inputs),
        "changed_rows": rows,
        "words": sum(len(ROUGH_WORD.findall(text)) for value in inputs for text in fields_of(value)),
        "changed_words": words,
        "flagged_rows": sum(model.flagged(inputs)) if model.flags else None,
        "examples": [
            {"written": old, "read": new, "count": count} for (old, new), count in found.most_common(_EXAMPLES)
        ],
    }
