"""One ONNX file in ONNX Runtime, on one thread."""

import numpy as np
import onnxruntime

from rigwatch_models.arrays import Doubles, Floats
from rigwatch_models.errors import ModelError

_FLOAT_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


class Network:
    """Runs one window at a time: the runtime rounds a batch's products differently by its size."""

    def __init__(self, content: bytes, shape: tuple[int, ...], output_name: str | None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # failures come as exceptions
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(
                f"ONNX Runtime cannot load it ({error}); export it again, weights included"
            ) from None
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _FLOAT_TYPES:
            raise ModelError("it must have a single floating-point input; export it so")
        self._input, self._type = inputs[0].name, _FLOAT_TYPES[inputs[0].type]
        self._shape = _input_shape(inputs[0].shape, shape)
        names = [each.name for each in self._session.get_outputs() if each.type in _FLOAT_TYPES]
        self._outputs = [name for name in names if output_name in (None, name)]
        if len(self._outputs) != 1:
            raise ModelError(
                f"its floating-point outputs are {names}; name one as output_name in model.yaml"
            )

    def __call__(self, features: Floats) -> Doubles:
        """(n, features) to (n, outputs), for n of 1 or more."""
        rows = np.ascontiguousarray(features, self._type).reshape(-1, *self._shape)
        try:
            outputs = [self._session.run(self._outputs, {self._input: row})[0] for row in rows]
        except Exception as error:
            raise ModelError(f"ONNX Runtime cannot run it ({error}); check its input") from None
        return np.array(outputs, np.float64).reshape(len(rows), -1)


def _input_shape(declared: list[object], shape: tuple[int, ...]) -> tuple[int, ...]:
    """The layout of a batch of one that the network takes. The values' order never changes."""
    squeezed = tuple(size for size in shape if size != 1)
    flat = (int(np.prod(shape)),)
    for layout in (shape, squeezed, flat, (1, *shape), (*squeezed, 1)):
        sizes = (1, *layout)
        if len(declared) == len(sizes) and all(
            wanted == size or not isinstance(wanted, int)
            for wanted, size in zip(declared, sizes, strict=True)
        ):
            return sizes
    raise ModelError(
        f"it takes {declared}, but the front end gives {['batch', *shape]}; "
        "correct window, inputs or front_end in model.yaml"
    )
