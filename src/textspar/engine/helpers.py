"""Helper models as services, each loaded when a search first needs it."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

from textspar.core.cache import Cache
from textspar.engine.scheduler import Service, Steps, ask


class NotLoaded(Exception):
    """Its `args` are a request to `Helpers.ask` that would load the missing model."""


class Helpers:
    def __init__(self, device: str | None = None, fast: bool = True) -> None:
        self.device, self.fast = device, fast
        self.seconds = 0.0  # spent computing, not loading
        self.loading_seconds = 0.0
        self.may_load = True  # not in a worker, which shares the models of its parent
        self.on_gpu = False
        self._services: dict[tuple[str, str], Service] = {}

    def ask(self, kind: str, name: str, items: Sequence[Any]) -> Steps[Sequence[Any]]:
        """`kind` names a class in `textspar.models.helpers`, and `name` the model for it."""
        if items and (kind, name) not in self._services:
            if not self.may_load:
                raise NotLoaded(kind, name, items[:1])
            start = perf_counter()
            from textspar.models import helpers, hub

            device = hub.pick_device(self.device)
            model, self.on_gpu = getattr(helpers, kind)(name, device, self.fast), device.type != "cpu"
            self._services[kind, name] = Service(self._cached(model), waits_for=2000)
            self.loading_seconds += perf_counter() - start
        return (yield from ask(self._services[kind, name], items)) if items else []

    def _cached(self, model: Callable[[list[Any]], Sequence[Any]]) -> Callable[[list[Any]], list[Any]]:
        cache: Cache[Any, Any] = Cache(4096)

        def serve(items: list[Any]) -> list[Any]:
            start = perf_counter()
            answers = cache.through(model, items, items)
            self.seconds += perf_counter() - start
            return answers

        return serve
