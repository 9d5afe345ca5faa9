"""`Schema`: what was learnt of the columns of a table, by which later tables are read."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fastuml._data.columns import locate_columns
from fastuml._data.numbers import find_non_finite, is_pandas
from fastuml._data.parameters import check_choice
from fastuml._data.rows import only_row
from fastuml._data.table import dates
from fastuml._data.table.field import KINDS, Field, make_reader
from fastuml._data.table.kinds import EMPTY, fit_field, may_be_code
from fastuml._data.table.ranges import measure_ranges, refuse_totals_row
from fastuml._data.table.table import Table
from fastuml._data.types import Array, MatrixLike

_NUMERIC = ("number", "date", "vector")
_FIRST_ROW = np.zeros(1, np.int32)


class Texts(NamedTuple):
    """A column of text: its distinct `documents`, and each row's position among them."""

    documents: list[str]
    codes: Array

    def tolist(self) -> list[str]:
        return [self.documents[code] for code in self.codes.tolist()]


@dataclass(eq=False, slots=True)
class Cells:
    """A table as its `schema` reads it.

    Attributes
    ----------
    numbers : a column for each of `schema.numbers`, with NaN for a gap. Dates are days since 1970.
        It is float64, or float32 if the table was, and may be the caller's own array.
    codes : an int32 column for each of `schema.categories`: a position, `GAP` or `UNSEEN`
    texts : one for each of `schema.texts`
    """

    schema: "Schema"
    numbers: Array
    codes: Array
    texts: list[Texts]

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.numbers), len(self.schema.fields)

    @property
    def columns(self) -> list[Any] | None:
        return self.schema.columns

    def __getitem__(self, rows: Array | slice) -> "Cells":
        texts = [Texts(documents, codes[rows]) for documents, codes in self.texts]
        return Cells(self.schema, self.numbers[rows], self.codes[rows], texts)

    def select(self, names: Collection[Any]) -> "Cells":
        """These cells as ``schema.select(names)`` would read them."""
        return self.schema.select(names).read(self)


class Schema:
    """A `Field` for each column of a training table.

    Attributes
    ----------
    fields : every column of that table, in order
    columns : their names, or None if they had none
    numbers, categories, texts : the field of each column of that part of `Cells`
    date_positions : which of `numbers` are dates
    """

    __module__ = "fastuml.preprocessing"  # the public path under which it is stored

    def __init__(self, fields: list[Field], has_names: bool) -> None:
        self.fields = fields
        self.columns = [field.name for field in fields] if has_names else None
        self._used = [field for field in fields if field.kind != "ignore"]
        self._numeric = [field for field in fields if field.kind in _NUMERIC]
        self.numbers = [field for field in self._numeric for _ in range(field.width)]
        self.date_positions = [j for j, field in enumerate(self.numbers) if field.kind == "date"]
        self.categories = [field for field in fields if field.kind == "category"]
        self.texts = [field for field in fields if field.kind == "text"]
        self._readers: dict[int, Callable[[Any], Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        defaults = Field._field_defaults
        fields = [
            {
                key: x
                for key, x in field._asdict().items()
                if key not in defaults or x != defaults[key]
            }
            for field in self.fields
        ]
        return {"fields": fields, "has_names": self.columns is not None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Schema.__init__(self, [Field(**field) for field in state["fields"]], state["has_names"])

    @property
    def kinds(self) -> dict[Any, str]:
        return {field.name: field.kind for field in self.fields}

    @property
    def left_out(self) -> dict[Any, str]:
        """Why each ignored column is left out, as a clause such as "it is a row number"."""
        return {field.name: field.reason for field in self.fields if field.kind == "ignore"}

    @property
    def sentinels(self) -> dict[Any, tuple[Any, ...]]:
        """The numbers, or dates, that each column uses for a gap."""

        def shown(field: Field, value: float) -> Any:
            return (dates.EPOCH + value * dates.DAY).date() if field.kind == "date" else value

        return {f.name: tuple(shown(f, x) for x in f.sentinels) for f in self.fields if f.sentinels}

    def select(self, names: Collection[Any]) -> "Schema":
        """A schema that reads, and asks for, only these columns."""
        return self.without({f.name for f in self._used} - set(names), "it was not selected")

    def without(self, names: Collection[Any], reason: str) -> "Schema":
        fields = [field.left_out(reason) if field.name in names else field for field in self.fields]
        return Schema(fields, self.columns is not None)

    def require_columns(self) -> None:
        if not self._used:
            reasons = "; ".join(f"{name!r}: {why}" for name, why in [*self.left_out.items()][:5])
            raise ValueError(f"X has nothing to learn from. Each column is left out ({reasons}).")

    @classmethod
    def fit_read(
        cls,
        X: MatrixLike,
        kinds: Mapping[Any, str] | None = None,
        rows: Array | None = None,
        *,
        reads_text: bool = True,
    ) -> Cells:
        """Fit a schema on `rows` of `X` (all, by default), and return their cells, which hold it.

        `kinds` declares the kind of any column. Without `reads_text`, none is found to be text.
        """
        if isinstance(X, Cells):
            return X if rows is None else X[rows]
        refuse_totals_row(table := _open(X, rows))
        if len(set(table.names)) < len(table.names):
            name = Counter(table.names).most_common(1)[0][0]
            raise ValueError(f"X has several columns named {name!r}. Give each its own name.")
        declared, fields = _check_kinds(kinds, table), []
        for position, (name, storage) in enumerate(zip(table.names, table.storages, strict=True)):
            kind = declared.get(position)
            if kind == "ignore":
                fields.append(Field(name, position, kind, "it was declared so"))
            elif storage == "number" and kind is None and not may_be_code(name):
                fields.append(Field(name, position, "number"))
            else:
                column, alone = table.column(position), table.shape[1] == 1
                fields.append(fit_field(column, position, kind, alone=alone, reads_text=reads_text))
        cells = cls(fields, table.columns is not None)._read_table(table, range(len(fields)))
        schema = cells.schema._with_ranges(cells.numbers)
        schema.require_columns()
        cells = schema._narrow(cells)
        cells.numbers = schema._blank_sentinels(cells.numbers)
        return cells

    def _with_ranges(self, numbers: Array) -> "Schema":
        low, high, n_gaps, sentinels = measure_ranges(numbers)
        fields, start = list(self.fields), 0
        lows, highs, gaps = low.tolist(), high.tolist(), n_gaps.tolist()
        for field in self._numeric:
            stop = start + field.width
            if min(gaps[start:stop], default=len(numbers)) == len(numbers):
                fields[field.position] = field.left_out(EMPTY)
            else:
                fields[field.position] = field._replace(
                    low=min(lows[start:stop]),
                    high=max(highs[start:stop]),
                    n_gaps=gaps[start],
                    sentinels=() if field.kind == "vector" else sentinels.get(start, ()),
                )
            start = stop
        return Schema(fields, self.columns is not None)

    def read(
        self, X: MatrixLike, rows: Array | None = None, *, ignore_extra: bool = False
    ) -> Cells:
        """The cells of `rows` of `X` (all, by default), which may also be one dict.

        Columns are matched by name if both tables have names, and otherwise by position. A column
        that is left out need not be there. One that is unknown is refused, unless `ignore_extra`.
        """
        record = X if type(X) is dict else self.columns and rows is None and only_row(X)
        if record and (ignore_extra or record.keys() <= self._names):
            try:
                return self._read_record(record)
            except (KeyError, OverflowError, ValueError):
                pass  # the table's route words the error
        if isinstance(X, Cells):
            return self._narrow(X if rows is None else X[rows])
        is_dict = isinstance(X, Mapping) and not hasattr(X, "tocsr")
        is_pandas_row = is_pandas(X, "Series") and len(self.fields) > 1
        table = _open([X] if is_dict or is_pandas_row else X, rows)
        cells = self._read_table(table, self._locate(table, ignore_extra))
        cells.numbers = self._blank_sentinels(cells.numbers)
        return cells

    @cached_property
    def _names(self) -> set[Any]:
        return {field.name for field in self.fields}

    def _reader(self, field: Field) -> Callable[[Any], Any]:
        if field.position not in self._readers:
            self._readers[field.position] = make_reader(field)
        return self._readers[field.position]

    @cached_property
    def _record_readers(self) -> list[list[tuple[Any, Callable[[Any], Any]]]]:
        if any(field.kind == "vector" for field in self._numeric):
            raise ValueError("vectors are read as columns")
        parts = self._numeric, self.categories, self.texts
        return [[(field.name, self._reader(field)) for field in part] for part in parts]

    def _read_record(self, record: dict[Any, Any]) -> Cells:
        numbers, categories, texts = self._record_readers
        return Cells(
            self,
            np.array([[read(record[name]) for name, read in numbers]], np.float64),
            np.array([[read(record[name]) for name, read in categories]], np.int32),
            [Texts([read(record[name])], _FIRST_ROW) for name, read in texts],
        )

    def _locate(self, table: Table, ignore_extra: bool) -> Any:
        """The position in `table` of each field that is read, by the field's own position."""
        if table.columns is None or (self.columns is None and not isinstance(table.source, list)):
            if table.shape[1] not in (len(self.fields), len(self._used)):
                raise ValueError(
                    f"X has {table.shape[1]} features, but the model is expecting "
                    f"{len(self.fields)} features as input."
                )
            given = self.fields if table.shape[1] == len(self.fields) else self._used
            return {field.position: position for position, field in enumerate(given)}
        if table.columns == self.columns:
            return range(len(self.fields))
        needed = [field.position for field in self._used]
        return locate_columns([f.name for f in self.fields], needed, table.columns, ignore_extra)

    def _read_table(self, table: Table, positions: Any) -> Cells:
        codes = np.empty((len(table), len(self.categories)), np.int32, order="F")
        for j, field in enumerate(self.categories):
            values, cell_of_row = self._read_distinct(table, positions[field.position], field)
            codes[:, j] = np.array(values, np.int32).take(cell_of_row)
        texts = [Texts(*self._read_distinct(table, positions[f.position], f)) for f in self.texts]
        return Cells(self, self._read_numbers(table, positions), codes, texts)

    def _read_numbers(self, table: Table, positions: Any) -> Array:
        storages, stored, parsed, start = table.storages, {}, {}, 0
        for field in self._numeric:
            position = positions[field.position]
            is_plain = field.kind == "number" and field.takes_plain_numbers
            if is_plain and storages[position] in ("number", "truth"):
                stored[start] = position
            else:
                parsed[start] = self._read_column(table, position, field)
            start += field.width
        if stored and not parsed:
            numbers = table.numbers(list(stored.values()))
        else:
            numbers = np.empty((len(table), start), order="F")
            if stored:
                numbers[:, list(stored)] = table.numbers(list(stored.values()))
            for start, values in parsed.items():
                numbers[:, start : start + values.shape[1]] = values
        if (infinite := find_non_finite(numbers, allow_gaps=True)) is not None:
            row, j = divmod(infinite, numbers.shape[1])
            raise ValueError(
                f"X contains infinity in column {self.numbers[j].name!r}, at row "
                f"{table.original_row(row)}. For a missing value, use NaN."
            )
        return numbers

    def _read_column(self, table: Table, position: int, field: Field) -> Array:
        """The (rows, width) values of a column that is not stored as plain numbers."""
        column = table.column(position)
        if field.kind == "vector" and column.width == field.width:
            return np.asarray(column.numbers)
        has_same_clock = field.kind == "date" and field.zone in (column.zone, dates.ANY_ZONE)
        if {"date": has_same_clock, "duration": field.notation == "clock"}.get(column.storage):
            return np.asarray(column.numbers)[:, None]
        values, cell_of_row = self._read_distinct(table, position, field)
        return np.array(values, np.float64).take(cell_of_row, axis=0).reshape(len(table), -1)

    def _read_distinct(self, table: Table, position: int, field: Field) -> tuple[list[Any], Array]:
        """The value of each distinct cell of a column, and each row's position among them."""
        column, read = table.column(position), self._reader(field)
        values: list[Any] = []
        if column.width:
            is_vector = field.kind == "vector"
            wanted = f"vectors of length {field.width}" if is_vector else "one value a row"
            raise ValueError(f"Column {field.name!r} of X must hold {wanted}.")
        cells = column.cells
        try:
            values.extend(map(read, cells))  # on an error, its length tells which cell it was
        except (OverflowError, ValueError) as error:
            row = table.original_row(int((column.codes == len(values)).argmax()))
            _refuse_cell(field, cells[len(values)], row, str(error))
        return values, column.codes

    @cached_property
    def _with_sentinels(self) -> list[tuple[int, tuple[float, ...]]]:
        return [(j, field.sentinels) for j, field in enumerate(self.numbers) if field.sentinels]

    def _blank_sentinels(self, numbers: Array) -> Array:
        numbers = numbers.copy("K") if self._with_sentinels else numbers
        for j, sentinels in self._with_sentinels:
            numbers[np.isin(numbers[:, j], np.array(sentinels, numbers.dtype)), j] = np.nan
        return numbers

    def _narrow(self, cells: Cells) -> Cells:
        """`cells` without the columns that their own schema reads and this one leaves out."""
        if cells.schema is self:
            return cells
        wide, used = cells.schema, {field.position for field in self._used}
        numbers, codes, texts = (
            [j for j, field in enumerate(part) if field.position in used]
            for part in (wide.numbers, wide.categories, wide.texts)
        )
        kept = cells.numbers if len(numbers) == len(wide.numbers) else cells.numbers[:, numbers]
        return Cells(self, kept, cells.codes[:, codes], [cells.texts[j] for j in texts])


def _open(X: MatrixLike, rows: Array | None) -> Table:
    table = X if isinstance(X, Table) else Table(X)
    return table if rows is None else table[rows]


def _check_kinds(kinds: Mapping[Any, str] | None, table: Table) -> dict[int, str]:
    """The declared kinds, by position."""
    if kinds is not None and not isinstance(kinds, Mapping):
        raise ValueError(f"kinds must be a dict from columns to kinds, not {kinds!r}.")
    declared, positions = {}, {name: position for position, name in enumerate(table.names)}
    for name, kind in (kinds or {}).items():
        if name not in positions:
            raise ValueError(f"kinds names the column {name!r}, which X does not have.")
        declared[positions[name]] = check_choice(kind, f"kinds[{name!r}]", KINDS)
    return declared


def _refuse_cell(field: Field, cell: Any, row: int, cause: str) -> NoReturn:
    shown = repr(cell[:60] if isinstance(cell, str | bytes) else cell)[:80]
    among = "categories" if field.kind == "category" else f"{field.kind}s"
    remedy = (
        "Correct it, or say what the column holds, as with "
        f"TableEncoder(kinds={{{field.name!r}: 'category'}})."
    )
    raise ValueError(
        f"Column {field.name!r} of X has {shown} among its {among}, at row {row}. {cause or remedy}"
    ) from None
