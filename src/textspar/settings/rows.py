"""Which rows to use, and the few settings that every long job has."""

from dataclasses import dataclass
from typing import Annotated

from textspar.settings.declaration import Rule, Setting

GROUP, RUNNING = "Choosing the rows", "Running and saving"


def _count(text: str) -> int | str:
    return "all" if text == "-1" else int(text) if text.isdecimal() and len(text) < 19 else text


Seed = Annotated[int, Setting("Fixes the sample and every random choice.", group=GROUP, compared=False)]
Count = Annotated[
    int | str | None,
    Setting(
        "How many rows to use. They are a random sample.",
        Rule("a number of 1 or more, or 'all'", lambda n: n == "all" or (isinstance(n, int) and n >= 1), "takes"),
        ("-n", "--num-examples"), "N|all", typed=str | None, parse=_count, group=GROUP, compared=False,
    ),
]  # fmt: skip
LanguageCode = Annotated[
    str | None,
    Setting("The texts' language, as an ISO 639-1 code such as de. Default: detected.", metavar="CODE", group=GROUP),
]
Progress = Annotated[bool, Setting("Show progress bars.", group=RUNNING, stored=False)]
Ray = Annotated[
    str | None,
    Setting(
        "Spread the work over a Ray cluster; without an address, a local one.",
        metavar="[ADDRESS]",
        group=RUNNING,
        stored=False,
    ),
]


@dataclass(frozen=True, kw_only=True)
class SampleSettings:
    n: Count = 200
    first: Annotated[bool, Setting("Take the first rows, not a sample.", group=GROUP, compared=False)] = False
    seed: Seed = 0
    progress: Progress = True
