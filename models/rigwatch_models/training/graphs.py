"""Small float32 networks as ONNX, from ONNX's text syntax and their weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx.parser
from numpy.typing import NDArray
from onnx import numpy_helper


def build_graph(
    lines: list[str], shape: tuple[int, ...], outputs: int, weights: Mapping[str, NDArray[Any]]
) -> bytes:
    """`lines` lead from `features` (n, *shape) to `output` (n, outputs)."""
    sizes, body = ", ".join(map(str, shape)), "\n".join(lines)
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17], producer_name: "rigwatch">'
        f"network (float[n, {sizes}] features) => (float[n, {outputs}] output)"
        f"{{ {body} }}"
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value, np.float32), name)
        for name, value in weights.items()
    )
    return bytes(model.SerializeToString())
