"""`Table`: a user's table, whose columns are converted on request, with errors that name the line."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from caudate.core.errors import InputError
from caudate.core.files import check_readable, user_path
from caudate.core.words import TRUTHS, counted
from caudate.tables.cells import GROUPED, MISSING, NUMBER, folded, key, label
from caudate.tables.read import Sheet, read_delimited, read_records, read_workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_ENCODED: WeakKeyDictionary[Table, dict[str, pa.DictionaryArray]] = WeakKeyDictionary()
"""Kept beside the tables, so that it is neither hashed nor sent to workers with them."""


def read_table(source: Any, *, expect: Collection[str] = (), sheet: str | None = None) -> Table:
    """Read delimited text, a workbook, Parquet, JSON or a DataFrame.

    `expect` lists column names that are likely; they help to tell the header from titles, and the sheet from others.
    Columns of a file that has no header are named "1", "2", ...; R's row names become the column "row".
    """
    if isinstance(source, pd.DataFrame):
        return _from_frame("the DataFrame", source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a table must be a file or a pandas DataFrame, not a {type(source).__name__}")
    path = user_path(source)
    if path.suffix.casefold() in PARQUET:
        check_readable(path, 30)
        try:
            return _from_frame(str(path), pd.read_parquet(path))
        except pa.ArrowException as error:
            raise InputError(f"{path} cannot be read as Parquet: {str(error).rpartition(': ')[2]}") from None
    if path.suffix.casefold() in WORKBOOKS:
        return _from_sheet(str(path), read_workbook(path, sheet, expect), "row")
    if path.suffix.casefold() == ".json":
        return _from_sheet(str(path), read_records(path), "row")
    return _from_sheet(str(path), read_delimited(path, expect), "line")


@dataclass(frozen=True, eq=False)
class Table:
    """Methods take a column by its exact name, which `find` and `column` return, and a row by its position."""

    name: str
    frame: pd.DataFrame
    """A file's cells as trimmed text, or a DataFrame's as they were. The index is each row's line in its source."""
    unit: str = "row"
    """What the index counts, in messages."""
    from_text: bool = False
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    """What was left out or rearranged in making it, for the user to read."""

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return self.frame.columns.tolist()

    def find(self, *names: str) -> str | None:
        """The column with the first of `names` that is present, whatever its letter case and spacing."""
        keys = {column: key(column) for column in self.columns}
        for name in names:
            if name in keys:
                return name
            alike = [column for column in keys if keys[column] == key(name)]
            if len(alike) > 1:
                raise InputError(f"{self.name}: {name!r} could be the column {alike[0]!r} or {alike[1]!r}")
            if alike:
                return alike[0]
        return None

    def column(self, *names: str) -> str:
        """As `find`, for a column that must be there."""
        if (found := self.find(*names)) is None:
            listed = ", ".join(map(repr, self.columns[:20])) + (", ..." if len(self.columns) > 20 else "")
            raise InputError(f"{self.name} has no column {names[0]!r}; it has {listed}")
        return found

    def place(self, row: int, column: str | None = None) -> str:
        """A cell's location for a message, such as "a.csv, line 7, column 'reward'"."""
        return f"{self.name}, {self.unit} {self.frame.index[row]}" + (f", column {column!r}" if column else "")

    def refuse(self, wrong: np.ndarray, column: str, complaint: str) -> None:
        """Raise for the first row flagged as `wrong`, if any, quoting its cell before the `complaint`."""
        if wrong.any():
            row = int(wrong.argmax())
            cell = self._text(column)[row].as_py()
            raise InputError(f"{self.place(row, column)}: {repr(cell[:60]) if cell else 'an empty cell'} {complaint}")

    def noting(self, *notes: str) -> Table:
        return replace(self, notes=(*self.notes, *notes))

    def files(self) -> tuple[np.ndarray, list[str]]:
        """The source of each row, as `labels` gives them."""
        return np.zeros(len(self), np.int64), [self.name]

    def with_labels(self, column: str, codes: np.ndarray, names: list[str]) -> Table:
        """Add a column of text, or replace one."""
        cells = pd.array(names, pd.StringDtype("pyarrow")).take(codes)
        return replace(self, frame=self.frame.assign(**{column: cells}))

    def take(self, rows: np.ndarray) -> Table:
        """Select rows by a mask or by positions. They keep their line numbers."""
        return replace(self, frame=self.frame.iloc[rows])

    def labels(
        self, column: str, *, missing: Collection[str] = MISSING, any_case: bool = True
    ) -> tuple[np.ndarray, list[str]]:
        """A code for each row, -1 where the cell is `missing`, and the names in order of first appearance."""
        encoded = self._encoded(column)
        found: dict[str, tuple[int, str]] = {}
        codes = []
        for name in map(label, encoded.dictionary.to_pylist()):
            identity = folded(name) if any_case else name
            codes.append(-1 if name.casefold() in missing else found.setdefault(identity, (len(found), name))[0])
        return np.array(codes, np.int64).take(encoded.indices.to_numpy()), [name for _, name in found.values()]

    def numbers(self, column: str, *, missing: Collection[str] = MISSING) -> np.ndarray:
        """Finite floats, with NaN where the cell is `missing`. Pass `missing=()` if every cell must hold one."""
        values, ambiguous, invalid = self._convert(column, missing)
        self.refuse(ambiguous, column, "could have decimals or thousands; write it with no thousands mark, or add a 0")
        self.refuse(invalid, column, "is not a plain, finite number")
        return values

    def numbers_or_none(self, column: str, *, missing: Collection[str] = MISSING) -> np.ndarray | None:
        """As `numbers`, but None for a column that it would refuse."""
        values, ambiguous, invalid = self._convert(column, missing)
        return None if ambiguous.any() or invalid.any() else values

    def matching(self, column: str, pattern: str) -> np.ndarray:
        """Whether each cell is text that a regular expression matches whole, in any letter case. No number is."""
        if self.frame[column].dtype.kind in "biuf" or pc.all(pc.ascii_is_decimal(self._text(column))).as_py():
            return np.zeros(len(self), bool)
        encoded = self._encoded(column)
        return _by_row(_matching(encoded.dictionary, f"(?i)^({pattern})$"), encoded.indices.to_numpy())

    def flags(self, column: str) -> np.ndarray:
        """True or false, yes or no, 1 or 0. An empty cell is false."""
        codes, names = self.labels(column, missing=("",))
        truths = np.array([TRUTHS.get(name.casefold(), -1) for name in names] + [0])[codes]
        self.refuse(truths < 0, column, "is neither true nor false")
        return truths.astype(bool)

    def typed(self) -> pd.DataFrame:
        """The rows as a DataFrame. A column becomes numeric only where nothing is lost, so "007" stays text."""
        frame = self.frame.reset_index(drop=True)
        return (
            pd.DataFrame({column: self._typed(column, frame[column]) for column in frame}) if self.from_text else frame
        )

    def _typed(self, column: str, cells: pd.Series) -> Any:
        values = self.numbers_or_none(column)
        if values is None or cells.str.match(r"[+-]?(0[0-9]|[0-9]{16,}$)").any():
            return cells
        return values.astype(np.int64) if ((values % 1 == 0) & (np.abs(values) < 2**53)).all() else values

    def _text(self, column: str) -> pa.Array:
        cells = self.frame[column]
        if not self.from_text:
            plain = cells.dtype.kind in "iuf" or isinstance(cells.dtype, pd.StringDtype)
            cells = cells if plain else cells.astype(object).map(str, na_action="ignore")
        text = pa.chunked_array(pa.table({"": pa.array(cells, from_pandas=True)})[0]).combine_chunks()
        return text if self.from_text else _trimmed(text.cast(pa.large_string()).fill_null(""))

    def _encoded(self, column: str) -> pa.DictionaryArray:
        """The distinct cells, and each row's index into them."""
        if isinstance(kind := self.frame[column].dtype, np.dtype) and kind.kind in "iu":  # Only a few become text.
            encoded = pc.dictionary_encode(pa.array(self.frame[column].to_numpy()))
            return pa.DictionaryArray.from_arrays(
                encoded.indices, encoded.dictionary.cast(pa.large_string()), safe=False
            )
        if not self.from_text:  # The user may still change a DataFrame.
            return pc.dictionary_encode(self._text(column))
        known = _ENCODED.setdefault(self, {})
        if column not in known:
            known[column] = pc.dictionary_encode(self._text(column))
        return known[column]

    def _convert(self, column: str, missing: Collection[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The numbers, a mask of the ambiguous cells, and a mask of those that are neither finite nor missing."""
        cells = self.frame[column]
        if cells.dtype.kind in "biuf":
            values, ambiguous = cells.to_numpy(float, na_value=np.nan, copy=True), np.zeros(len(cells), bool)
            absent = np.isnan(values) & ("" in missing)
        else:
            encoded = self._encoded(column)
            values, ambiguous = self._parse(encoded.dictionary)
            absent = np.isnan(values) & _among(pc.utf8_lower(encoded.dictionary), missing)
            codes, invalid = encoded.indices.to_numpy(), ~(np.isfinite(values) | absent)
            return values.take(codes), _by_row(ambiguous, codes), _by_row(invalid, codes)
        return values, ambiguous, ~(np.isfinite(values) | absent)

    def _parse(self, text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, with NaN for other cells, and a mask of those whose mark could separate thousands."""
        cells = pc.replace_substring(text, "−", "-")
        ambiguous = _matching(cells, GROUPED)
        if ambiguous.any():
            marks = _decimal_marks(cells) or set().union(*(_decimal_marks(self._text(each)) for each in self.columns))
            # Once the table shows which mark is the decimal one, only the other is in doubt. The default is a point.
            doubtful = {"": ",", ".": ",", ",": r"\."}.get("".join(marks), "[.,]")
            ambiguous = ambiguous & _matching(cells, doubtful)
        numbers = pc.if_else(_matching(cells, NUMBER), pc.replace_substring(cells, ",", "."), "nan")
        return numbers.cast(pa.float64()).to_numpy(), ambiguous


def _by_row(flags: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each row's flag, from those of the distinct cells. Mostly there is none."""
    return flags[codes] if flags.any() else np.zeros(len(codes), bool)


def _matching(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def _among(text: pa.Array, words: Collection[str]) -> np.ndarray:
    return pc.is_in(text, pa.array(list(words), text.type)).to_numpy(zero_copy_only=False)


def _decimal_marks(text: pa.Array) -> set[str]:
    """The marks that are used as decimal marks in cells where they cannot be thousands separators."""
    cells = pc.unique(text)
    sure = cells.filter(_matching(cells, NUMBER) & ~_matching(cells, GROUPED))
    return {mark for mark in ".," if _matching(sure, f"[{mark}]").any()}


def _trimmed(text: Any) -> Any:
    return pc.utf8_trim(text, " \t\n\xa0\u200b\u202f\u3000\ufeff")


def _from_sheet(name: str, sheet: Sheet, unit: str) -> Table:
    kept, blank, repeated = [], np.ones(len(sheet.lines), bool), np.ones(len(sheet.lines), bool)
    columns = map(_trimmed, sheet.columns) if sheet.may_be_padded else sheet.columns
    for at, (title, cells) in enumerate(zip(sheet.names, columns, strict=True)):
        empty = pc.binary_length(cells).to_numpy() == 0
        blank &= empty
        repeated &= _among(cells, [title]) if repeated.any() else False
        if title or not empty.all():
            kept.append((label(title) or (f"column {at + 1}" if at else "row"), cells))
    table = pa.table([cells for _, cells in kept], _distinct([title for title, _ in kept], name))
    frame = table.to_pandas(types_mapper=lambda kind: pd.StringDtype("pyarrow")).set_axis(sheet.lines)
    # Files that were joined end to end repeat their header.
    dropped = blank | (repeated & ~np.all([title.isdigit() for title in sheet.names]))
    again = np.count_nonzero(dropped & ~blank)
    notes: tuple[str, ...] = (f"Left out of {name}: {counted(again, 'repeated header')}",) if again else ()
    notes += (f"Sheets not read: {', '.join(sheet.unread)}",) if sheet.unread else ()
    return _with_rows(Table(name, frame[~dropped] if dropped.any() else frame, unit, from_text=True, notes=notes))


def _from_frame(name: str, frame: pd.DataFrame) -> Table:
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    return _with_rows(Table(name, frame.set_axis(_distinct([str(title).strip() for title in frame], name), axis=1)))


def _distinct(titles: list[str], name: str) -> list[str]:
    for title, count in Counter(titles).items():
        if count > 1:
            raise InputError(f"{name} has {count} columns named {title!r}; rename all but one")
    return titles


def _with_rows(table: Table) -> Table:
    if not len(table):
        raise InputError(f"{table.name} has a header but no rows")
    return table
