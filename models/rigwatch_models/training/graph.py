"""Writes an ONNX graph one operator at a time. Arithmetic is in float64, as it is in training."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

# The name of a tensor in the graph, or a constant.
Operand = str | float | NDArray[Any]

TREE_DOMAIN = "ai.onnx.ml"
OPSETS = (helper.make_opsetid("", 17), helper.make_opsetid(TREE_DOMAIN, 3))
IR_VERSION = 8


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self.features = self.as_float64("features")

    def op(self, kind: str, *inputs: Operand, **attributes: Any) -> str:
        """Add an operator, and return the name of its first output."""
        name = f"{kind.lower()}_{len(self._nodes)}"
        outputs = [name, f"{name}_indices"] if kind == "TopK" else [name]
        self._nodes.append(
            helper.make_node(kind, [self._name(each) for each in inputs], outputs, **attributes)
        )
        return name

    def as_float64(self, x: str) -> str:
        return self.op("Cast", x, to=TensorProto.DOUBLE)

    def as_float32(self, x: str) -> str:
        return self.op("Cast", x, to=TensorProto.FLOAT)

    def affine(self, x: str, weights: Operand, bias: Operand) -> str:
        return self.op("Add", self.op("MatMul", x, weights), bias)

    def row_sums(self, x: str) -> str:
        """(rows, 1)"""
        return self.op("ReduceSum", x, np.array([1]))

    def squared_distances(self, x: str, points: NDArray[np.float64]) -> str:
        """(rows, points)"""
        cross = self.affine(x, -2 * points.T, (points**2).sum(axis=1))
        return self.op("Add", cross, self.row_sums(self.op("Mul", x, x)))

    def finish(self, probabilities: str, features: int, classes: int) -> onnx.ModelProto:
        last = helper.make_node("Cast", [probabilities], ["probabilities"], to=TensorProto.FLOAT)
        graph = helper.make_graph(
            [*self._nodes, last],
            "classifier",
            [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["n", features])],
            [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["n", classes])],
            self._constants,
        )
        return helper.make_model(graph, opset_imports=OPSETS, ir_version=IR_VERSION)

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        value = np.asarray(operand)
        wide = {"f": np.float64, "i": np.int64, "b": np.bool_}[value.dtype.kind]
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value.astype(wide), name))
        return name
