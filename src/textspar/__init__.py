"""Attack, harden and honestly evaluate text classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textspar.attacks.base import Attack
    from textspar.attacks.validity import is_valid
    from textspar.auditing.audit import audit
    from textspar.auditing.augment import augment
    from textspar.auditing.certify import certify
    from textspar.auditing.predict import predict
    from textspar.auditing.result import Audit
    from textspar.auditing.single import attack
    from textspar.defenses.base import Defense
    from textspar.defenses.mi4d import MI4DCollator
    from textspar.defenses.wladl import WLADL
    from textspar.errors import TextsparError
    from textspar.loading import load
    from textspar.reports.compare import report
    from textspar.studies.run import study
    from textspar.training.harden import harden

__all__ = [
    "WLADL", "Attack", "Audit", "Defense", "MI4DCollator", "TextsparError", "attack", "audit", "augment", "certify",
    "harden", "is_valid", "load", "predict", "report", "study",
]  # fmt: skip

# Imported on first use, so that `import textspar` loads neither torch nor transformers.
_HOMES = {
    "Attack": "attacks.base",
    "Audit": "auditing.result",
    "Defense": "defenses.base",
    "MI4DCollator": "defenses.mi4d",
    "TextsparError": "errors",
    "WLADL": "defenses.wladl",
    "attack": "auditing.single",
    "audit": "auditing.audit",
    "augment": "auditing.augment",
    "certify": "auditing.certify",
    "harden": "training.harden",
    "is_valid": "attacks.validity",
    "load": "loading",
    "predict": "auditing.predict",
    "report": "reports.compare",
    "study": "studies.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'textspar' has no attribute '{name}'")
    return getattr(import_module(f"textspar.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
