"""`harden`."""

import copy
import json
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack

import torch

from textspar import files, specs
from textspar.auditing.setup import sample
from textspar.data import examples
from textspar.data import labels as label_names
from textspar.data.examples import DataOptions, Example
from textspar.defenses import folder, registry
from textspar.defenses.base import Defense, Row
from textspar.defenses.layers import training_key
from textspar.loading import class_names
from textspar.models.hub import pick_device, weights_digest
from textspar.models.word_networks import KINDS
from textspar.seeding import digest, file_digest, rng_for
from textspar.specs import require
from textspar.training import processes
from textspar.training import protocol as protocols
from textspar.training.session import Blueprint, Session

_JOB = "job.txt"
Defenses = str | Defense | Sequence[str | Defense] | None


def _split(rows: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """A tenth of each class for validation. Repeats of a text stay on one side."""
    held: set[Any] = set()
    for label in sorted({str(row.label) for row in rows}):
        texts = list(dict.fromkeys(row.input for row in rows if row.label == label))
        held.update(rng_for(seed, "split", label).sample(texts, max(round(len(texts) / 10), len(texts) > 1)))
    require(bool(held), "There are too few different training texts to hold any out for validation.")
    return [row for row in rows if row.input not in held], [row for row in rows if row.input in held]


def _written(defense: Defense) -> str:
    settings: dict[str, Any] = asdict(defense) if is_dataclass(defense) else {}
    name = type(defense).__name__ if defense.name == Defense.name else defense.name
    return f"{name}:{','.join(f'{key}={value}' for key, value in settings.items())}".rstrip(":")


@contextmanager
def _work_folder(work: Path, job: str, overwrite: bool) -> Iterator[None]:
    with files.claim(work, _JOB):
        if (work / _JOB).exists() and (work / _JOB).read_text() != job:
            started = any(work.glob("**/*.safetensors"))
            require(
                overwrite or not started,
                f"{work} holds unfinished training with other settings. "
                "Run that command to finish it, or pass --overwrite.",
            )
            for entry in work.glob("[!.]*"):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        files.write_atomically(work / _JOB, job)
        yield
        shutil.rmtree(work)


def _check_out(out: Path, job: str, overwrite: bool) -> bool:
    """Whether this very job has been done there already."""
    require(
        not files.holds_other_work(out, folder.DESCRIPTION),
        f"{out} already holds other work. Choose another --out; nothing was changed.",
    )
    existing = folder.describe(str(out))
    require(
        not existing or overwrite or existing.get("job") == job,
        f"{out} already holds another model. Choose another --out, or pass --overwrite.",
    )
    return existing.get("job") == job


def harden(
    model: str | os.PathLike[str],
    data: Any = None,
    defenses: Defenses = None,
    *,
    out: str | os.PathLike[str],
    validation: Any = None,
    preset: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    patience: int | None = None,
    max_length: int | None = None,
    train_layers: int | None = None,
    class_weights: bool = False,
    vectors: str | None = None,
    n: int | str | None = None,
    seed: int = 0,
    labels: str | Sequence[str] | None = None,
    label_map: label_names.LabelMap = None,
    device: str | None = None,
    trust_remote_code: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[DataOptions],
) -> dict[str, Any]:
    """Train a model with defenses and save it in `out`; without data, only add inference layers.

    Returns the folder's textspar.json without its layers: `metrics`, `history`, `warnings` and the settings.
    The same call resumes a killed run.
    """
    started, out = time.perf_counter(), Path(out).absolute()
    require(
        isinstance(model, str | os.PathLike),
        "harden takes a model's name or folder. For other models, see textspar.load(model, layers=[...]).",
    )
    name = os.fspath(model)
    require(
        not specs.user_file(name) and "://" not in name,
        f"{name} cannot be trained. To put layers in front of it, use textspar.load(model, layers=[...]).",
    )
    for key in options.keys() - DataOptions.__annotations__.keys():
        raise specs.unknown("option", key, DataOptions.__annotations__)
    chosen = copy.deepcopy(registry.resolve(defenses or registry.DEFAULT))
    if data is None:
        chosen = [defense for defense in chosen if defenses or not defense.needs_training]
        require(name not in KINDS, f"Training a {name} needs DATA.")
        for defense in chosen:
            require(
                not defense.needs_training,
                f"{defense.name} needs training, and so DATA."
                + " Without data, use mi4d:when=test." * (defense.name == "mi4d"),
            )
    base = folder.describe(name)
    protocol = protocols.choose(
        preset,
        name in KINDS or base.get("kind") in KINDS,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        patience=patience,
        max_length=max_length,
        train_layers=train_layers,
        class_weights=class_weights,
        vectors=vectors,
    )
    tables = [
        examples.read(source, options) for source in (data, validation) if source is not None and data is not None
    ]
    for table in tables:
        require(
            bool(table.classes),
            f"Training needs labels, and none were found in {table.name}. Name their column with --label.",
        )
        require(
            len(table.fields) == len(tables[0].fields),
            "Of the training and validation data, one has pairs and one does not.",
        )
    rows, held = (sample(tables[0].examples, n, False, seed), tables[-1].examples) if tables else ([], [])
    if len(tables) == 1:
        rows, held = _split(rows, seed)
    require(
        not tables or len({row.label for row in rows}) > 1,
        "The training rows are all of one class; a classifier needs two.",
    )
    blueprint = Blueprint(
        name, protocol, tables[0].classes if tables else (), class_names(labels), label_map, trust_remote_code
    )

    with processes.join(pick_device(device)) as (team, place), torch.random.fork_rng(), ExitStack() as stack:
        network, fine_tuned = blueprint.build([row.input for row in rows], seed)
        for defense in chosen:
            defense.check(network)
        index = label_names.match(sorted({str(row.label) for row in rows + held}), network.labels, label_map)
        sources = [
            path
            for each in ([defenses] if isinstance(defenses, str | Defense) else defenses or ())
            if (path := specs.user_file(str(each)))
        ]
        inherited = folder.saved_layers(name, base)
        job = digest(
            # Vectors reduced from an encoder's vary in their last digits with the number of threads.
            [name, network.embedding.weight.shape] if name in KINDS else weights_digest(network),
            inherited,
            rows,
            held,
            index,
            list(map(_written, chosen)),
            file_digest(*sources),
            protocol,
            seed,
        )
        work = out.with_name(f".{out.name}.partial")
        if not team.once(lambda: _check_out(out, job, overwrite)):
            team.once(lambda: stack.enter_context(_work_folder(work, job, overwrite)))
            train, check = ([Row(row.input, index[str(row.label)]) for row in part] for part in (rows, held))
            run = Session(
                network.to(place),
                train,
                check,
                seed=seed,
                fine_tuned=fine_tuned,
                layers=inherited,
                training_layers=list(inherited),
                warnings=[warning for table in tables for warning in table.warnings],
                progress=progress and team.rank == 0,
                blueprint=blueprint,
                work=work,
                team=team,
            )
            best = run.fit(chosen) if rows else {}
            if not rows:
                run.prepare(chosen)
            about = {
                "version": version("textspar"),
                "base": name,
                "defenses": base.get("defenses", []) + list(map(_written, chosen)),
                "metrics": {key: best[key] for key in ("accuracy", "auroc", "weighted_f1") if best},
                "best_epoch": best.get("epoch"),
                "rows": len(rows),
                "validation_rows": len(held),
                "seed": seed,
                "protocol": asdict(protocol) if rows else None,
                "seconds": max(time.perf_counter() - started, sum(record["seconds"] for record in run.history)),
                "history": run.history,
                "warnings": run.warnings,
                "job": job,
            }
            keys = {
                *folder.training_keys(name),
                *(training_key(row.input) for row in rows + held),
                *map(training_key, run.seen),
            }
            team.once(lambda: folder.save(out, work / "draft", network, run.layers, keys, about))
    description = json.loads((out / folder.DESCRIPTION).read_bytes()) if team.rank == 0 else {}
    return {key: value for key, value in description.items() if key != "layers"}
