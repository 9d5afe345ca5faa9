"""The inputs of an exported model, and the steps that read and encode a raw table."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from fastuml._data.table import GAP, UNSEEN, Field, Schema
from fastuml._data.table.column import MISSING
from fastuml._data.table.numerals import TRUTHS
from fastuml.costs import locate_amounts
from fastuml.export._graph import Graph, Tensor
from fastuml.preprocessing import TableEncoder


class Inputs:
    """One input for each column that is read or, for an array of numbers, one matrix X."""

    def __init__(
        self, graph: Graph, names: list[str] | None, n_columns: int, has_text: bool
    ) -> None:
        self.graph, self.n_columns, self._fitted_names = graph, n_columns, names
        given = names or [""] * n_columns * has_text
        self.names = [name or f"x{j}" for j, name in enumerate(given)] or None

    def numbers(self, positions: Iterable[int]) -> Tensor:
        if self.names is not None:
            return self.graph.join([self._column(j, np.float64) for j in positions])
        X, positions = self.graph.input("X", np.float64, self.n_columns), list(positions)
        return X if positions == list(range(self.n_columns)) else X.take(positions)

    def strings(self, position: int) -> Tensor:
        return self._column(position, object)

    def vector(self, position: int, width: int) -> Tensor:
        assert self.names is not None
        return self.graph.input(self.names[position], np.float64, width)

    def amounts(self, column: Hashable) -> Tensor:
        """The column that a cost scales with. It is text if the model reads it as a category."""
        return self.numbers(
            [locate_amounts(column, self._fitted_names, self.n_columns)]
        ).as_floats()

    def _column(self, position: int, dtype: type) -> Tensor:
        assert self.names is not None
        return self.graph.input(self.names[position], dtype).apply("Unsqueeze", [1])


@dataclass(frozen=True)
class Cells:
    """`Schema.read` in a graph: a matrix of numbers, if there are any, and columns of codes."""

    numbers: Tensor | None
    n_numbers: int
    codes: list[Tensor]


def takes_only_numbers(schema: Schema) -> bool:
    return all(field.kind in ("number", "ignore") and not field.notation for field in schema.fields)


def read_cells(inputs: Inputs, schema: Schema) -> Cells:
    for field in schema.fields:
        _require_exportable(field)
    fields, numbers = [f for f in schema.fields if f.kind in ("number", "vector")], None
    if fields and inputs.names is None:
        numbers = inputs.numbers(field.position for field in fields)
    elif fields:
        numbers = inputs.graph.join([_read_number(inputs, field) for field in fields])
    for rank in range(max((len(field.sentinels) for field in fields), default=0)):
        assert numbers is not None
        values = [f.sentinels[rank] if rank < len(f.sentinels) else np.nan for f in schema.numbers]
        numbers = numbers.apply("Equal", np.array(values, np.float64)).apply(
            "Where", np.nan, numbers
        )
    return Cells(
        numbers, len(schema.numbers), [_read_category(inputs, field) for field in schema.categories]
    )


def encode(encoder: TableEncoder, cells: Cells) -> Tensor:
    """`TableEncoder.transform`."""
    blocks, scaling = [], encoder._scaling
    if (numbers := cells.numbers) is not None:
        low, high = np.multiply.outer([-np.inf, np.inf], np.ones(len(scaling["mean"])))
        low[scaling["clipped"]], high[scaling["clipped"]] = scaling["limits"]
        is_gap, clipped = numbers.apply("IsNaN"), numbers.apply("Max", low).apply("Min", high)
        blocks.append(is_gap.apply("Where", 0.0, (clipped - scaling["mean"]) * scaling["scale"]))
        if len(scaling["gappy"]):
            blocks.append(is_gap.as_floats().take(scaling["gappy"]))
    columns = zip(cells.codes, encoder.schema_.categories, encoder._offsets, strict=True)
    for codes, field, offset in columns:
        levels = np.arange(UNSEEN, len(field.categories), dtype=np.int64)
        if len(kept := levels[encoder._indicators[offset + levels] >= 0]):
            blocks.append(codes.apply("Equal", kept).as_floats())
    return blocks[0].graph.join(blocks)


def _require_exportable(field: Field) -> None:
    if field.kind in ("text", "date"):
        content = "text" if field.kind == "text" else "dates"
    elif field.kind == "number" and field.notation not in ("", "truth"):
        content = "numbers that were written as text"
    else:
        return
    raise ValueError(
        f"The column {field.name!r} holds {content}, which an ONNX graph cannot read as fastuml "
        "does. Turn it into plain numbers or categories before fitting, or leave it out."
    )


def _read_number(inputs: Inputs, field: Field) -> Tensor:
    if field.kind == "vector":
        return inputs.vector(field.position, field.width)
    if not field.notation:
        return inputs.numbers([field.position])
    answers = _spell({key: int(value) for key, value in TRUTHS.items()})
    return inputs.strings(field.position).translate(answers, -1).look_up(np.array([0, 1, np.nan]))


def _read_category(inputs: Inputs, field: Field) -> Tensor:
    codes = dict.fromkeys(sorted(MISSING), GAP) | {key: i for i, key in enumerate(field.categories)}
    spellings = {"NaN": GAP, "NaT": GAP} | _spell(codes) | field.spellings
    return inputs.strings(field.position).translate(spellings, UNSEEN)


def _spell(values: dict[str, int]) -> dict[str, int]:
    """ONNX folds case only through a locale, which a server may lack. So list the usual forms."""
    floats = {f"{key}.0": value for key, value in values.items() if key.lstrip("-").isdigit()}
    forms = str.upper, str.title, str.capitalize, str
    return floats | {form(key): value for form in forms for key, value in values.items()}
