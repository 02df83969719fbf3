"""What `harden` can be told. The command line reads this, so it imports neither numpy nor torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from textspar.settings import ABOVE_0, AT_LEAST_0, Rule, Setting

_WHOLE = Rule("a whole number above 0", lambda value: value > 0 and value % 1 == 0)
_RATE = Rule("above 0 and at most 1e30", lambda value: 0 < value <= 1e30)  # Adam's steps must fit 32 bits


def _count(text: str) -> int | str:
    return "all" if text == "-1" else int(text) if text.isdecimal() else text


@dataclass(frozen=True)
class TrainSettings:
    """The keywords of `harden`, beside those that say how to read the data. None stands for the preset's value."""

    validation: Annotated[
        Any,
        Setting("Validation rows. Default: 10% of the training rows.", metavar="DATA", typed=str | None, stored=False),
    ] = None
    preset: Annotated[str | None, Setting("A paper's protocol: mi4d-paper or wladl-paper.")] = None
    epochs: Annotated[
        int | None, Setting("The most passes over the data. Default: 3 for a transformer, else 5.", must=_WHOLE)
    ] = None
    batch_size: Annotated[
        int | None, Setting("Rows in a training step. Default: 32 for a transformer, else 64.", must=_WHOLE)
    ] = None
    learning_rate: Annotated[
        float | None, Setting("The highest learning rate. Default: by the model's kind and size.", must=_RATE)
    ] = None
    patience: Annotated[
        int | None, Setting("Epochs without a better validation accuracy before stopping.", must=ABOVE_0)
    ] = None
    max_length: Annotated[int | None, Setting("The most tokens of a text that the model reads.", must=_WHOLE)] = None
    train_layers: Annotated[int | None, Setting("Tune only a transformer's last N layers.", must=AT_LEAST_0)] = None
    class_weights: Annotated[bool, Setting("Weigh classes by the inverse of their frequency.")] = False
    vectors: Annotated[
        str | None, Setting("For cnn and bilstm: a GloVe file, or 'learned'. Default: a small encoder's.")
    ] = None
    n: Annotated[
        int | str | None,
        Setting(
            "Rows to use: a seeded sample. Default: all.",
            flags=("-n", "--num-examples"),
            metavar="N|all",
            typed=str | None,
            parse=_count,
        ),
    ] = None
    seed: Annotated[int, Setting("Fixes the sample and every random choice.")] = 0
    labels: Annotated[
        str | Sequence[str] | None, Setting("The model's class names in order: ham,spam.", typed=str | None)
    ] = None
    label_map: Annotated[
        str | Mapping[str, str] | None,
        Setting("The data's classes as the model's: ham=LABEL_0,spam=LABEL_1.", typed=str | None),
    ] = None
    device: Annotated[str | None, Setting("cpu, cuda, cuda:1, ... Default: CUDA if present.", stored=False)] = None
    trust_remote_code: Annotated[bool, Setting("Let a Hugging Face model run its own code.", stored=False)] = False
    overwrite: Annotated[bool, Setting("Replace a model in --out, once the new one is complete.", stored=False)] = False
    progress: Annotated[bool, Setting("Show progress bars.", stored=False)] = True
