"""The TOML file that describes a prompted or zero-shot model."""

import json
import tomllib
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import get_args, get_origin

import regex

from textspar.core.errors import ModelError, TextsparError
from textspar.core.seeding import digest
from textspar.core.specs import require, unknown
from textspar.core.text import Input, fields_of

_SLOTS = ("{text}", "{text_pair}")
_SLOT = regex.compile("|".join(map(regex.escape, _SLOTS)))
_NOUNS = {str: "a text", bool: "true or false", int: "a whole number", list: "a list of texts", dict: "a table"}


@dataclass(frozen=True)
class PromptFile:
    model: str = ""
    labels: list[str] = field(default_factory=list)
    prompt: str = ""
    hypothesis: str = ""  # in place of a prompt, for a zero-shot model
    url: str = ""
    system: str = ""
    answers: dict[str, list[str]] = field(default_factory=dict)  # by class: what the model says for it
    otherwise: str = ""  # the class of any other answer
    max_tokens: int = 16
    generate: bool = False
    body: dict[str, object] = field(default_factory=dict)
    omit: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, name: str) -> "PromptFile":
        try:
            given = tomllib.loads(Path(name).read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
            raise TextsparError(f"Cannot read the model file {name}: {error}") from error
        kinds = {each.name: each.type for each in fields(cls)}
        for key, value in given.items():
            if key not in kinds:
                raise unknown(f"key in {name}", key, kinds)
            noun = "a table of lists of texts" if key == "answers" else _NOUNS[get_origin(kinds[key]) or kinds[key]]  # type: ignore[index]
            require(_is(value, kinds[key]), f"In {name}, {key} must be {noun}.")
        file = cls(**given)
        file._check(name, set(given))
        return file

    def _check(self, name: str, given: set[str]) -> None:
        require(bool(self.model), f'{name} must name a model: model = "NAME".')
        require(
            len(set(self.labels)) == len(self.labels) > 1,
            f'{name} needs two or more different labels, as in labels = ["ham", "spam"].',
        )
        if self.hypothesis:
            unused, where = given - {"model", "labels", "hypothesis"}, "beside a hypothesis"
        else:
            require("{text}" in self.prompt, f"{name} needs a prompt with {{text}} where the text goes.")
            unused = given & ({"generate"} if self.url else {"body", "omit"})
            where = "beside a url" if self.url else "without a url"
        require(not unused, f"In {name}, {' and '.join(sorted(unused))} would have no effect {where}.")
        require(self.url.startswith(("http://", "https://")) or not self.url, f"In {name}, url must start with http.")
        require(self.max_tokens > 0, f"In {name}, max_tokens must be above 0.")
        for label in filter(None, (*self.answers, self.otherwise)):
            if label not in self.labels:
                raise unknown(f"class in {name}", label, self.labels)

    @property
    def takes_pairs(self) -> bool:
        return _SLOTS[1] in self.prompt

    def messages(self, value: Input) -> list[dict[str, str]]:
        """The text goes in as it is, in one pass, so that nothing in it is taken for a slot."""
        texts = fields_of(value)
        if len(texts) != 1 + self.takes_pairs:
            raise ModelError("Pairs of texts need a prompt with {text} and {text_pair}, and single texts {text} alone.")
        asked = _SLOT.sub(lambda slot: texts[_SLOTS.index(slot[0])], self.prompt)
        return [{"role": "system", "content": self.system}] * bool(self.system) + [{"role": "user", "content": asked}]

    def digest(self) -> str:
        """Of what the file sets, whatever its layout. The address, which may hold a secret, is left out."""
        usual = asdict(PromptFile())
        said = {key: value for key, value in asdict(self).items() if value != usual[key] and key != "url"}
        return digest(json.dumps(said, sort_keys=True, default=str))


def _is(value: object, kind: object) -> bool:
    if isinstance(value, list | dict) and get_origin(kind) is type(value):
        return all(_is(each, get_args(kind)[-1]) for each in (value.values() if isinstance(value, dict) else value))
    return kind in (object, type(value))
