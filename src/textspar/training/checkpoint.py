"""The state of a run in one safetensors file, from which it goes on exactly as if it had never stopped."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from textspar.core.errors import TextsparError
from textspar.core.files import write_atomically


@dataclass
class State:
    epoch: int = 0
    batch: int = 0  # done in this epoch
    steps: int = 0  # done in all
    loss: float = 0.0  # summed over this epoch
    seconds: float = 0.0  # in this epoch
    best_epoch: int = -1
    history: list[dict[str, Any]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


def snapshot(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: p.detach().to("cpu", copy=True) for name, p in module.named_parameters() if p.requires_grad}


def save(
    path: Path, state: State, module: torch.nn.Module, optimizer: torch.optim.Optimizer, best: dict[str, torch.Tensor]
) -> None:
    tensors = {f"now/{name}": weight for name, weight in snapshot(module).items()}
    tensors |= {f"best/{name}": weight for name, weight in best.items()}
    tensors |= {
        f"adam/{i}/{key}": value.cpu()
        for i, entry in optimizer.state_dict()["state"].items()
        for key, value in entry.items()
    }
    write_atomically(
        path,
        safetensors.torch.save({k: v.contiguous() for k, v in tensors.items()}, {"state": json.dumps(vars(state))}),
    )


def restore(
    path: Path, module: torch.nn.Module, optimizer: torch.optim.Optimizer
) -> tuple[State, dict[str, torch.Tensor]]:
    if not path.exists():
        return State(), {}
    parts: dict[str, dict[str, torch.Tensor]] = {"now": {}, "best": {}, "adam": {}}
    try:
        with safetensors.safe_open(path, "pt") as file:
            state = State(**json.loads(file.metadata()["state"]))
            for key in file.keys():  # noqa: SIM118
                part, _, name = key.partition("/")
                parts[part][name] = file.get_tensor(key).clone()
    except safetensors.SafetensorError as error:
        raise TextsparError(f"The checkpoint {path} is damaged. Delete it to train from the start.") from error
    moments: dict[int, dict[str, torch.Tensor]] = {}
    for name, value in parts["adam"].items():
        index, _, key = name.partition("/")
        moments.setdefault(int(index), {})[key] = value
    module.load_state_dict(parts["now"], strict=False)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    state.counts = Counter(state.counts)
    return state, parts["best"]
