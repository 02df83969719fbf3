"""Stable digests, and random generators drawn from them. Nothing in textspar uses a global seed or the clock."""

import hashlib
import json
from pathlib import Path
from random import Random


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts, default=repr).encode(), digest_size=8).hexdigest()


def file_digest(*paths: Path) -> str:
    parts = []
    for path in paths:
        with path.open("rb") as file:
            parts.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(*parts)


def seed_for(*parts: object) -> int:
    return int(digest(*parts), 16) >> 1


def rng_for(*parts: object) -> Random:
    return Random(seed_for(*parts))
