"""A setting is declared once, as an annotated field of a frozen dataclass or of a TypedDict:

    queries: Annotated[int | None, Setting("The most queries for one row.", must=AT_LEAST_1)] = None

Its flag, its keyword, its key in a study file and its stored value all follow from that line.
"""

import inspect
import os
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

from textspar.core.specs import require, unknown

F = TypeVar("F", bound=Callable[..., object])


class Rule(NamedTuple):
    words: str  # completes "--flag must be ..."
    holds: Callable[[Any], bool]
    verb: str = "must be"


AT_LEAST_0 = Rule("0 or more", lambda value: value >= 0)
AT_LEAST_1 = Rule("1 or more", lambda value: value >= 1)
ABOVE_0 = Rule("above 0", lambda value: value > 0)
WHOLE = Rule("a whole number above 0", lambda value: value > 0 and value % 1 == 0)
FRACTION = Rule("between 0 and 1", lambda value: 0 < value < 1)


@dataclass(frozen=True)
class Setting:
    help: str
    must: Rule | None = None  # checked for any value but None
    flags: tuple[str, ...] = ()  # by default --the-name
    metavar: str | None = None
    typed: Any = None  # the type of the flag, where the keyword accepts more than a command line can say
    parse: Callable[[Any], Any] | None = None  # from the flag's value to the keyword's
    group: str | None = None  # the heading under which --help shows it
    stored: bool = True  # False for one that cannot change a result, such as where to write it
    compared: bool = True  # False if two runs that differ in it still test their rows alike
    default: Any = None  # in a TypedDict, whose fields have none


class Declared(NamedTuple):
    name: str
    kind: Any
    default: Any
    setting: Setting

    @property
    def flags(self) -> tuple[str, ...]:
        return self.setting.flags or (f"--{self.name.replace('_', '-')}",)


@cache
def _fields(owner: type) -> list[Declared]:
    return [
        Declared(name, hint.__origin__, getattr(owner, name, setting.default), setting)
        for name, hint in typing.get_type_hints(owner, include_extras=True).items()
        for setting in getattr(hint, "__metadata__", ())
    ]


def declared(*owners: type) -> Iterator[Declared]:
    """The settings of these classes, in order."""
    for owner in owners:
        yield from _fields(owner)


def check(owner: type, values: Mapping[str, Any]) -> None:
    """Refuse a value that breaks its setting's rule, or is not one of its choices."""
    for each in declared(owner):
        value, rule = values.get(each.name), each.setting.must
        if value is None:
            continue
        kinds = (each.kind, *typing.get_args(each.kind))
        choices = [name for kind in kinds if typing.get_origin(kind) is typing.Literal for name in kind.__args__]
        if choices and not rule and value not in choices:
            raise unknown(f"value of {each.flags[0]}", value, choices)
        if rule:
            try:
                holds = rule.holds(value)
            except TypeError:
                holds = False
            require(holds, f"{each.flags[0]} {rule.verb} {rule.words}, not {value!r}.")


def split(options: Mapping[str, Any], *owners: type) -> list[Any]:
    """Keyword arguments, checked and shared out: an instance of each of these classes."""
    known = [each.name for each in declared(*owners)]
    for key in options.keys() - set(known):
        raise unknown("option", key, known)
    parts = [{each.name: options[each.name] for each in declared(owner) if each.name in options} for owner in owners]
    for owner, part in zip(owners, parts, strict=True):
        check(owner, part)
    return [owner(**part) for owner, part in zip(owners, parts, strict=True)]


def stored(owner: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """As plain JSON, every setting that can change a result."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(key): plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return {each.name: plain(values.get(each.name, each.default)) for each in declared(owner) if each.setting.stored}


def compared(owner: type) -> list[Declared]:
    """The settings in which two runs must agree, for one to resume the other or to be ranked against it."""
    return [each for each in declared(owner) if each.setting.stored and each.setting.compared]


def takes(*owners: type) -> Callable[[F], F]:
    """Show these settings in a function's signature, in place of `**options`, and explain them in its docstring."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = {name: each for name, each in signature.parameters.items() if each.kind != each.VAR_KEYWORD}
        more = {
            name: inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            for name, kind, default, _ in declared(*owners)
            if name not in own
        }
        function.__signature__ = signature.replace(parameters=[*own.values(), *more.values()])  # type: ignore[attr-defined]
        lines = [f"    {each.name}: {each.setting.help}\n" for each in declared(*owners) if each.name in more]
        section = f"Keyword Args:\n{''.join(lines)}\nExamples:"
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("Examples:", section, 1)
        return function

    return decorate
