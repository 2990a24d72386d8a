"""Results as text: strict JSON, and CSV that a spreadsheet can open safely."""

from __future__ import annotations

import dataclasses
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run as a formula. A signed number, or a sign alone, is harmless.
_FORMULA = re.compile(r"\s*(?:[=@]|[+-](?!(?:(?:\d+[.,]?\d*|\.\d+)(?:[eE][+-]?\d+)?)?\s*\Z))")


def to_json(value: object, indent: int | None = None) -> str:
    return json.dumps(plain(value), indent=indent, allow_nan=False)


def plain(value: Any) -> Any:
    """`value` in JSON's types. A table becomes a list of rows; NaN and infinity, which JSON lacks, become null."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if hasattr(value, "columns"):
        return plain(value.to_dict("records"))
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    return str(value)


def write_csv(table: pd.DataFrame, path: Path, separator: str = ",") -> None:
    """Text that a spreadsheet would run as a formula gets the leading apostrophe that marks it as text."""
    safe = table.rename(columns=_as_text)
    texts = list(table.columns)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind in "OSU":
            column = table.iloc[:, place]
            labels = list(column.dropna().astype(str).unique())
            texts += labels
            if any(map(_FORMULA.match, labels)):
                safe.isetitem(place, column.astype(object).map(_as_text))
    # Excel reads UTF-8 only after a byte order mark, which other programs are spared where it is not needed.
    encoding = "utf-8" if all(str(text).isascii() for text in texts) else "utf-8-sig"
    safe.to_csv(path, sep=separator, index=False, encoding=encoding)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
