"""An ONNX graph under construction. Importing this needs the onnx package."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fastuml._data.types import Array

# The oldest versions that have every operator in float64, so that old runtimes can load the model.
_OPSETS = {"": 17, "ai.onnx.ml": 3}
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")
_ROWS = "rows"


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. Arithmetic on it adds nodes, with NumPy's broadcasting."""

    graph: "Graph"
    name: str

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.add(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.apply("Mul", other)

    def __matmul__(self, other: Array) -> "Tensor":
        return self.apply("MatMul", np.asarray(other, np.float64))

    def as_floats(self) -> "Tensor":
        return self.apply("Cast", to=TensorProto.DOUBLE)

    def take(self, columns: Any) -> "Tensor":
        return self.apply("Gather", np.asarray(columns, np.int64), axis=1)

    def look_up(self, table: Array) -> "Tensor":
        """``table[self]``, in which negative positions count from the end."""
        return self.graph.add("Gather", table, self)

    def translate(self, values: dict[str, int], default: int) -> "Tensor":
        """The integer for each string."""
        keys, found = list(values), list(values.values())
        return self.apply(
            "LabelEncoder", keys_strings=keys, values_int64s=found, default_int64=default
        )

    def argmax(self) -> "Tensor":
        return self.apply("ArgMax", axis=1, keepdims=0)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: dict[str, onnx.ValueInfoProto] = {}
        self.outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: type, *shape: int) -> Tensor:
        """The input of this name. It keeps the type with which it was first asked for."""
        self.inputs.setdefault(name, _describe(name, np.dtype(dtype), shape))
        return Tensor(self, name)

    def output(self, name: str, value: Tensor, dtype: np.dtype[Any], *shape: int) -> None:
        while name in self.inputs:  # a column may be called "label"
            name += "_"
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        self.outputs.append(_describe(name, dtype, shape))

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        """A node, whose inputs are tensors or constants."""
        names = [each.name if isinstance(each, Tensor) else self._constant(each) for each in inputs]
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else None
        result = f"fastuml/{operator}_{len(self.nodes)}"
        attributes = {
            key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for key, value in attributes.items()
        }
        self.nodes.append(helper.make_node(operator, names, [result], domain=domain, **attributes))
        return Tensor(self, result)

    def join(self, blocks: Sequence[Tensor]) -> Tensor:
        """Matrices side by side."""
        return blocks[0] if len(blocks) == 1 else self.add("Concat", *blocks, axis=1)

    def to_model(self, name: str, version: str, metadata: dict[str, str]) -> onnx.ModelProto:
        graph = helper.make_graph(
            self.nodes, name, list(self.inputs.values()), self.outputs, self.constants
        )
        opsets = [helper.make_opsetid(domain, number) for domain, number in _OPSETS.items()]
        model = helper.make_model_gen_version(
            graph, opset_imports=opsets, producer_name="fastuml", producer_version=version
        )
        helper.set_model_props(model, metadata)
        return model

    def _constant(self, value: Any) -> str:
        name = f"fastuml/constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _describe(name: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(dtype), [_ROWS, *shape]
    )
