"""Run folders of format 1, whose identities were digests of `repr`. Nothing here may change what it computes."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import regex

from textspar.core.seeding import digest, file_digest
from textspar.records.run import Json, Run


def attack_digest(shown: str, stop_words: frozenset[str], files: Sequence[Path]) -> str:
    """`shown` is the attack's `repr`."""
    return digest(regex.sub(" at 0x[0-9a-fA-F]+", "", shown), sorted(stop_words), file_digest(*files))


def settings(run: Run) -> Json:
    """The settings that it recorded, under their present names."""
    queries, _, _, protect, validate, _, precision = cast(list[object], run["identity"]["settings"])
    about = run["about"]
    return {
        "seed": about["seed"],
        "queries": queries,
        "target": about["target"],
        "protect": protect,
        "threshold": about["threshold"],
        "only_label": about["filter"]["label"] if "filter" in about else None,
        "validate": validate,
        "precision": precision,
    }
