"""The digest by which textspar 0.1.0 knew a job. Its folders still carry it, so it must never change.

It held the `repr` of layers and of the protocol, which is spelt out here so that a rename cannot alter it.
"""

from collections.abc import Iterable

from textspar.core.seeding import digest, file_digest
from textspar.models.hub import weights_digest
from textspar.models.networks.network import Network
from textspar.models.networks.word_networks import KINDS
from textspar.training.job import Job

_LAYERS = {
    "normalize": "Normalizer", "spelling": "Speller", "sem": "SynonymCodes", "safer": "RandomSynonyms",
    "ranmask": "RandomMasks", "mi4d": "MaskInsertion",
}  # fmt: skip
_PROTOCOL = (
    "epochs", "batch_size", "learning_rate", "weight_decay", "warmup_share", "warmup_steps", "decay", "final_rate",
    "clip", "patience", "max_length", "train_layers", "class_weights", "vectors", "paper_sizes",
)  # fmt: skip


def _call(name: str, fields: Iterable[tuple[str, object]]) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in fields if key != 'kind')})"


def job_digest(job: Job, network: Network) -> str:
    name, protocol = job.name, job.protocol
    return digest(
        [name, list(network.embedding.weight.shape)] if name in KINDS else weights_digest(network),
        [_call(_LAYERS.get(layer["kind"], layer["kind"]), layer.items()) for layer in job.base.get("layers", ())],
        *([[row.row, row.input, row.label] for row in part] for part in (job.rows.training, job.rows.validation)),
        job.classes,
        [defense.written() for defense in job.defenses],
        file_digest(*job.scripts),
        _call("Protocol", ((key, protocol[key]) for key in _PROTOCOL)),
        job.seed,
    )
