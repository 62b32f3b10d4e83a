"""What an ONNX file says about itself and ONNX Runtime does not pass on.

The runtime has no `onnx` package, so the fields are read by their numbers in onnx.proto.
"""

from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

_GRAPH = 7  # of a model
_NODE, _INITIALIZER = 1, 5  # of a graph
_ATTRIBUTE = 5  # of a node
_NAME, _INTS, _STRINGS = 1, 8, 9  # of an attribute
_STRING_DATA, _EXTERNAL_DATA = 6, 13  # of a tensor
_KEY, _VALUE = 1, 2  # of an entry in its external data


def weight_files(model: bytes) -> list[str]:
    """The files that hold the model's weights, where it does not hold them itself."""
    if b"location" not in model:
        return []
    entries = _fields(model, _GRAPH, _INITIALIZER, _EXTERNAL_DATA)
    named = (_fields(entry, _VALUE) for entry in entries if _fields(entry, _KEY) == [b"location"])
    return sorted({name.decode(errors="replace") for names in named for name in names})


def class_lists(model: bytes) -> list[list[str]]:
    """Each list of class names in the model, in the order of its outputs.

    Classifier operators have them as an attribute. Other exports of scikit-learn look the label
    up in a tensor of text.
    """
    lists = [_fields(tensor, _STRING_DATA) for tensor in _fields(model, _GRAPH, _INITIALIZER)]
    for attribute in _fields(model, _GRAPH, _NODE, _ATTRIBUTE) if b"classlabels" in model else ():
        if any(name.startswith(b"classlabels_") for name in _fields(attribute, _NAME)):
            lists.append(_fields(attribute, _STRINGS) or _fields(attribute, _INTS))
    return [list(map(_as_text, names)) for names in lists if names]


def _as_text(name: bytes | int) -> str:
    if isinstance(name, bytes):
        return name.decode(errors="replace")
    return str(name - 2**64 if name >= 2**63 else name)  # it was read as unsigned


def _fields(message: bytes, number: int, *deeper: int) -> list[Any]:
    """The values of a field, or of a field that is nested in it."""
    try:
        found = UnknownFieldSet(Empty.FromString(message))
    except DecodeError:
        return []  # ONNX Runtime says what is wrong with the file
    values = [field.data for field in found if field.field_number == number]
    return [each for value in values for each in _fields(value, *deeper)] if deeper else values
