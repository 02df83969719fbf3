"""What a kind of model contributes to its package."""

from typing import Any, NamedTuple


class Converted(NamedTuple):
    """Its files are written to the package's model folder."""

    kind: str
    settings: dict[str, Any]
    requirements: list[str]
    python: str = ">=3.11"
