"""How to open and run the model."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, TypedDict

from textspar.settings.declaration import WHOLE, Setting

GROUP = "Running the model"
GivenThresholds = str | float | Sequence[float] | Mapping[str, float] | None

# `harden` takes these too.
Labels = Annotated[
    str | Sequence[str] | None, Setting("The model's class names in order: ham,spam.", typed=str | None, group=GROUP)
]
Device = Annotated[str | None, Setting("cpu, cuda, cuda:1, ... Default: CUDA if present.", group=GROUP, stored=False)]
MaxLength = Annotated[int | None, Setting("The most tokens of a text that the model reads.", WHOLE, group=GROUP)]
TrustRemoteCode = Annotated[
    bool, Setting("Let a Hugging Face model run its own code.", group=GROUP, stored=False, default=False)
]
AllowPickle = Annotated[
    bool, Setting("Open a .pkl or .joblib model, which can run any code.", group=GROUP, stored=False, default=False)
]


class ModelOptions(TypedDict, total=False):
    labels: Labels
    scores: Annotated[
        Literal["probabilities", "logits", "sigmoid"] | None,
        Setting(
            "What a function returns: probabilities (the default), logits, or sigmoid for a multi-label model.",
            typed=str | None, group=GROUP,
        ),
    ]  # fmt: skip
    thresholds: Annotated[
        GivenThresholds,
        Setting(
            "From what probability a multi-label model gives a label: 0.3, or joy=0.3,anger=0.6. Default: its own.",
            typed=str | None, group=GROUP,
        ),
    ]  # fmt: skip
    layers: Annotated[
        Sequence[str] | None,
        Setting(
            "An inference layer, such as restore, to put in front of the model. Repeat for several.",
            flags=("--layer",), metavar="NAME", typed=list[str] | None, group=GROUP,
        ),
    ]  # fmt: skip
    device: Device
    precision: Annotated[
        Literal["fast", "exact"],
        Setting(
            "fast: searches use quicker arithmetic where it agrees with the model. exact: never.",
            typed=str, group=GROUP, default="fast",
        ),
    ]  # fmt: skip
    max_length: MaxLength
    http: Annotated[
        str | None,
        Setting(
            "A server's preset, request, response, body.FIELD, header.NAME, batch, concurrency, rate and the like.",
            metavar="KEY=VALUE,...", group=GROUP, stored=False,
        ),
    ]  # fmt: skip
    trust_remote_code: TrustRemoteCode
    allow_pickle: AllowPickle
