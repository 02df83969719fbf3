"""A Griffe extension. `takes` adds settings to a function's docstring on import, which reading the source misses."""

import importlib

import griffe


class AsImported(griffe.Extension):
    def on_function_instance(self, *, func, **_):
        if any(str(decorator.value).startswith("takes(") for decorator in func.decorators):
            func.docstring.value = getattr(importlib.import_module(func.module.path), func.name).__doc__
