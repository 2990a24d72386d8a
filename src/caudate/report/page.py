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
from caudate.parallel.threads import split

if TYPE_CHECKING:
    import pandas as pd

    from caudate.report.drawing.plot import Picture, Plot

Blocks = list[dict[str, Any]]
_LONGEST_SETTING = 300
_MOST_CELLS, _FIRST_ROWS = 10_000, 30
_WIDTHS, _A4 = range(30, 130, 6), 78  # In characters.
_JOINT, _NO_JOINT = re.compile(r"(?<=[^\W\d][-_+])(?=\w)"), re.compile("(?!)")  # Where a name may go on to a new line.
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
        """`width` is the characters that it needs. On a narrower page each row becomes a block, so none is cut off.

        A table too wide for A4 is first divided into several, if its first column or two can name the rows of each.
        """
        rows = [[cell.replace("± ", "±\N{NO-BREAK SPACE}") for cell in row] for row in rows]
        columns = [[row[k] for row in rows] for k in range(len(header))]
        is_numeric = [all(map(_NUMBER.match, filter(None, cells))) for cells in columns]
        is_matrix = len(header) > 8 and max(map(_longest_word, columns[1:])) <= 6  # Its headings are turned upright.
        widths = _column_widths(header, columns, is_matrix)
        parts, joints = [list(range(len(header)))], _NO_JOINT
        if not folded and sum(widths) > _A4:
            widths, joints = _column_widths(header, columns, is_matrix, _JOINT), _JOINT
            n_keys = next((n for n in (1, 2) if len({tuple(row[:n]) for row in rows}) == len(rows)), len(header))
            parts = _column_parts(widths, n_keys)
        for part in parts:
            self._add(
                "table",
                caption=caption * (part is parts[-1]),
                columns=[(joints.split(header[k]), is_numeric[k]) for k in part],
                rows=[[joints.split(row[k]) for k in part] for row in rows],
                width=next((each for each in _WIDTHS if sum(widths[k] for k in part) <= each), "any"),
                length=length,
                folded=folded,
                is_matrix=is_matrix,
            )

    def _add(self, kind: str, **content: Any) -> None:
        self.blocks.append({"kind": kind, **content})


def render(template: str, **content: Any) -> str:
    """Fill one of the files in the templates folder."""
    return _templates().get_template(template).render(content)


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("caudate.report")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)


def _longest_word(cells: Sequence[str], joints: re.Pattern[str] = _NO_JOINT) -> int:
    return max((len(word) for cell in cells for piece in joints.split(cell) for word in piece.split(" ")), default=0)


def _column_widths(
    header: Sequence[str], columns: Sequence[list[str]], is_matrix: bool, joints: re.Pattern[str] = _NO_JOINT
) -> list[int]:
    """The characters that each column needs, with its padding. An upright heading takes up three."""
    if is_matrix:
        return [max(_longest_word(cells, joints) + 1, 3) for cells in columns]
    return [_longest_word([name, *cells], joints) + 2 for name, cells in zip(header, columns, strict=True)]


def _column_parts(widths: Sequence[int], n_keys: int) -> list[list[int]]:
    """The numbers of the columns in each of the fewest tables that fit A4. All begin with the first `n_keys`."""
    for count in range(1, len(widths) - n_keys + 1):
        parts = [[*range(n_keys), *(k + n_keys for k in part)] for part in split(len(widths) - n_keys, count)]
        if all(sum(widths[k] for k in part) <= _A4 for part in parts):
            return parts
    return [list(range(len(widths)))]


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
