"""Fitted models in forms that other programs can run or read."""

from fastuml.export._onnx import to_onnx
from fastuml.export._skops import trusted_types

__all__ = ["to_onnx", "trusted_types"]
