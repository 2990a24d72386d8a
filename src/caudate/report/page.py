"""A self-contained HTML page, put together block by block. The templates escape all text."""

from __future__ import annotations

import functools
import itertools
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jinja2

from caudate.core.export import jsonable, to_json
from caudate.core.words import Summary, TableLine

if TYPE_CHECKING:
    import pandas as pd

    from caudate.report.drawing.plot import Picture, Plot

Blocks = list[dict[str, Any]]
_LONGEST_SETTING = 300
_MOST_CELLS, _FIRST_ROWS = 10_000, 30
_WIDTHS = range(30, 130, 6)
_NUMBER = re.compile(r"[-+]?(\.?\d[\d,.e+-]*%?( (±|to)\s\S+)?|inf|nan)?$")


class Page:
    def __init__(self, title: str = "") -> None:
        self.title = title
        self.blocks: Blocks = []

    def heading(self, text: str) -> None:
        self._add("heading", text=text)

    def say(self, text: str) -> None:
        """A paragraph, in which `backticks` mark code."""
        self._add("paragraph", pieces=" ".join(text.split()).split("`"))

    def code(self, text: str, *, command: bool = False) -> None:
        """Lines shown as they are, or a command to type."""
        self._add("code", text=text, command=command)

    def figure(self, plot: Plot | Picture, caption: str | None = None) -> None:
        picture = plot.picture()
        self._add("figure", name=picture.name, data_url=picture.data_url, caption=caption or picture.caption)

    def table(self, table: pd.DataFrame, caption: str = "", *, whole: bool = False, folded: bool = False) -> None:
        """A table, or the first rows of a large one. If `folded`, it is hidden until the caption is clicked."""
        shown = table if whole or table.size <= _MOST_CELLS else table.head(_FIRST_ROWS)
        rows = [[_format_cell(value) for value in row] for row in shown.itertuples(index=False, name=None)]
        self._add_table(list(map(str, table.columns)), rows, caption, len(table), folded)

    def summary(self, text: str) -> None:
        """A result's summary, with its tables as real ones."""
        lines = text.lines if isinstance(text, Summary) else [text]
        for is_table, part in itertools.groupby(lines, lambda line: isinstance(line, TableLine)):
            if is_table:
                header, *rows = ([cell.strip() for cell in line.cells] for line in part)  # type: ignore[attr-defined]
                self._add_table(header, rows, "", len(rows), folded=False)
                continue
            for paragraph in filter(str.strip, "\n".join(part).split("\n\n")):
                self._add("lines", text=paragraph.strip("\n"))

    def facts(self, facts: Mapping[str, Any]) -> None:
        """A list of names and values. Empty values are left out."""
        rows = [(name, _format_setting(value)) for name, value in jsonable(facts).items() if _has_value(value)]
        self._add("facts", rows=rows)

    def html(self) -> str:
        return render("page.html", title=self.title, blocks=self.blocks, table_widths=_WIDTHS)

    def _add_table(self, header: list[str], rows: list[list[str]], caption: str, length: int, folded: bool) -> None:
        """`width` is the characters that it needs. On a narrower page each row becomes a block, so none is cut off."""
        rows = [[cell.replace("± ", "±\N{NO-BREAK SPACE}") for cell in row] for row in rows]
        columns = [[row[k] for row in rows] for k in range(len(header))]
        is_numeric = [all(map(_NUMBER.match, filter(None, cells))) for cells in columns]
        widths = list(map(_longest_word, columns))
        is_matrix = len(header) > 8 and max(widths[1:]) <= 6  # Its headings are turned upright.
        if not is_matrix:
            widths = [max(width, _longest_word([name])) for width, name in zip(widths, header, strict=True)]
        needed = sum(widths) + (1 if is_matrix else 2) * len(header)
        width = next((each for each in _WIDTHS if needed <= each), "any")
        shape = {"columns": list(zip(header, is_numeric, strict=True)), "width": width, "is_matrix": is_matrix}
        self._add("table", caption=caption, rows=rows, length=length, folded=folded, **shape)

    def _add(self, kind: str, **content: Any) -> None:
        self.blocks.append({"kind": kind, **content})


def render(template: str, **content: Any) -> str:
    """Fill one of the files in the templates folder."""
    return _templates().get_template(template).render(content)


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("caudate.report")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)


def _longest_word(cells: Sequence[str]) -> int:
    return max((len(word) for cell in cells for word in cell.split(" ")), default=0)


def _format_cell(value: Any) -> str:
    import pandas as pd

    if pd.isna(value) is True:
        return ""
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        number = float(value) + 0.0  # Adding zero turns -0 into 0.
        return f"{number:.1f}".removesuffix(".0") if 1e3 <= abs(number) < 1e9 else f"{number:.4g}"
    return str(value)


def _has_value(value: object) -> bool:
    return value not in (None, {}, [])


def _format_setting(value: object) -> str:
    if isinstance(value, dict):
        text = ",  ".join(f"{name} = {_format_setting(item)}" for name, item in value.items() if _has_value(item))
    else:
        text = value if isinstance(value, str) else to_json(value)
    return text if len(text) <= _LONGEST_SETTING else text[:_LONGEST_SETTING] + " …"
