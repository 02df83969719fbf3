"""How to read the data."""

import os
from collections.abc import Mapping, Sequence
from typing import Annotated, TypedDict

from textspar.settings.declaration import Setting

StrPath = str | os.PathLike[str]
LabelMap = str | Mapping[str, str] | None
_GROUP = "Reading the data"


class DataOptions(TypedDict, total=False):
    text: Annotated[
        str | Sequence[str] | None,
        Setting("The text column. Give it twice for pairs.", metavar="COLUMN", typed=list[str] | None, group=_GROUP),
    ]
    label: Annotated[
        str | Sequence[str] | None,
        Setting(
            "The label column. Repeat it for multi-label data with a column of 0 and 1 for each label.",
            metavar="COLUMN", typed=list[str] | None, group=_GROUP,
        ),
    ]  # fmt: skip
    label_separator: Annotated[
        str | None, Setting("What stands between the labels in a cell of multi-label data.", group=_GROUP)
    ]
    label_map: Annotated[
        LabelMap,
        Setting("The data's classes as the model's: ham=LABEL_0,spam=LABEL_1.", typed=str | None, group=_GROUP),
    ]
    encoding: Annotated[str | None, Setting("Needed only beyond UTF-8, UTF-16 and Windows-1252.", group=_GROUP)]
    header: Annotated[bool, Setting("Without a header, the columns are called 1, 2, ...", group=_GROUP, default=True)]
    delimiter: Annotated[
        str | None,
        Setting("One character, tab, or none for a text on each line. Default: found from the file.", group=_GROUP),
    ]
    labels_file: Annotated[
        StrPath | Sequence[StrPath] | None,
        Setting(
            "A label on each line, for a file of texts. Give it again for --validation.",
            metavar="FILE", typed=list[str] | None, group=_GROUP,
        ),
    ]  # fmt: skip
    keep_minus_one: Annotated[
        bool,
        Setting("-1 is a class. Beside 0 and 1 it otherwise marks a row without a label.", group=_GROUP, default=False),
    ]
