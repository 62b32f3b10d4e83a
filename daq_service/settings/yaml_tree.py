"""YAML as plain values that remember their lines, within limits.

Scalars follow YAML 1.2, so `no` stays text, `010` is not octal and `1:30` is not ninety.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from daq_service.errors import InputError

MAX_BYTES = 4_000_000
MAX_DEPTH = 32
MAX_VALUES = 500_000  # with every alias expanded

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_BLANK_START = re.compile(rb"^[ \t]++(?=#|\r?$)", re.MULTILINE)
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[-+]?([0-9]*\.[0-9]+|[0-9]+\.|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")


@dataclass(slots=True)
class Node:
    line: int
    content: "dict[str, Node] | list[Node] | str"
    literal: bool = False  # a scalar that is text whatever it looks like
    size: int = 1
    height: int = 0
    span: tuple[int, int] = (0, 0)  # of a scalar, in the text

    def value(self) -> Any:
        content = self.content
        if isinstance(content, dict):
            return {key: node.value() for key, node in content.items()}
        if isinstance(content, list):
            return [node.value() for node in content]
        if self.literal:
            return content
        if _INTEGER.fullmatch(content):
            return int(content)
        if _DECIMAL.fullmatch(content):
            return float(content)
        return _WORDS.get(content.lower(), content)

    def child(self, key: str | int) -> "Node | None":
        if isinstance(self.content, dict):
            return self.content.get(str(key))
        if isinstance(self.content, list) and isinstance(key, int) and key < len(self.content):
            return self.content[key]
        return None


def _is_number(node: Node) -> bool:
    text = node.content if isinstance(node.content, str) and not node.literal else ""
    return node.span != (0, 0) and bool(re.fullmatch(r"[-+]?[0-9][0-9.]*", text))


class _Builder:
    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self._path = path
        self._events = events
        self._anchors: dict[str, Node] = {}

    def _refuse(self, line: int, text: str) -> InputError:
        return InputError(f"{self._path}:{line}: {text}")

    def document(self) -> Node:
        roots = [
            self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)
        ]
        roots = [root for root in roots if root.content != ""]
        if len(roots) > 1:
            raise self._refuse(roots[1].line, "a second document starts here; remove the `---`")
        if not roots or not isinstance(roots[0].content, dict):
            raise self._refuse(1, "no `key: value` lines; `rigwatch init DIR` writes examples")
        return roots[0]

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _node(self, event: Any, depth: int) -> Node:
        line, span = event.start_mark.line + 1, (event.start_mark.index, event.end_mark.index)
        too_deep = f"nested more than {MAX_DEPTH} levels deep; flatten it"
        if depth > MAX_DEPTH:
            raise self._refuse(line, too_deep)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refuse(line, f"*{event.anchor} is not defined; put its & anchor above")
            found = self._anchors[event.anchor]
            return Node(line, found.content, found.literal, found.size, found.height)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._refuse(line, f"the tag {event.tag} has no meaning here; remove it")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(line, event.value, literal=bool(event.style or event.tag), span=span)
        else:
            parts = list(self._children(depth))
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            if event.flow_style:
                (self._check_keys if is_mapping else self._check_items)(parts)
            node = Node(
                line,
                self._mapping(parts) if is_mapping else parts,
                size=1 + sum(part.size for part in parts),
                height=1 + max((part.height for part in parts), default=0),
            )
        if node.height > MAX_DEPTH:
            raise self._refuse(line, too_deep)
        if node.size > MAX_VALUES:
            raise self._refuse(line, f"expands to more than {MAX_VALUES} values; use fewer aliases")
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _check_items(self, items: list[Node]) -> None:
        """[480, 1,200] would be three speeds. [480,720,900] has one kind of comma, and is clear."""
        pairs = [pair for pair in pairwise(items) if all(map(_is_number, pair))]
        tight = [(a, b) for a, b in pairs if b.span[0] == a.span[1] + 1]
        if 0 < len(tight) < len(pairs):
            a, b = tight[0]
            raise self._refuse(
                a.line,
                f"{a.content},{b.content} may be one number or two; write numbers as 1200 or "
                "12.5, and put a space after each comma between them",
            )

    def _check_keys(self, parts: list[Node]) -> None:
        """Within braces, whatever follows a comma is a key, also in 2,5 or in a sentence."""
        for key, node in zip(parts[::2], parts[1::2], strict=True):
            if node.content == "" and node.span == (key.span[1], key.span[1]) != (0, 0):
                raise self._refuse(
                    key.line,
                    f"{key.content!r} is not `key: value`; put a space after each colon, write "
                    "numbers as 1200 or 12.5, and put quotes around text that holds a comma",
                )

    def _mapping(self, parts: list[Node]) -> dict[str, Node]:
        inherited: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, node in zip(parts[::2], parts[1::2], strict=True):
            if not isinstance(key.content, str):
                raise self._refuse(key.line, "a key must be plain text; check the brackets")
            if key.content in own:
                first = own[key.content].line
                raise self._refuse(
                    key.line, f"{key.content}: repeated key, first on line {first}; keep one"
                )
            if key.content == "<<":
                for merged in node.content if isinstance(node.content, list) else [node]:
                    if not isinstance(merged.content, dict):
                        raise self._refuse(key.line, "<< takes the alias of a mapping")
                    inherited = merged.content | inherited
            else:
                node.line = key.line
                own[key.content] = node
        return inherited | own


def read_tree(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES} bytes; is this the YAML file?")
    # The parser refuses a tab even on a line that holds nothing, or only a comment.
    data = _BLANK_START.sub(lambda blank: b" " * len(blank[0]), data)
    try:
        return _Builder(path, yaml.parse(data, Loader=yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "indent with spaces, put one after each colon, and check the brackets and quotes"
        if re.search("escape|hexdecimal", error.problem or ""):
            remedy = "put a path with backslashes in single quotes, or in none"
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}; {remedy}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not UTF-8 text; save it with the encoding UTF-8") from None
