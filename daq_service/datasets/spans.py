"""A data set's unit: one file of a manifest, or a span of it, or one recorded step of a run."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf
from pathlib import Path

from daq_service.formats.readers.reading import ReadOptions


@dataclass(frozen=True)
class LabelledSpan:
    name: str  # for messages, and the name of its group
    path: Path
    read: ReadOptions
    label: str
    columns: dict[str, str]
    start_s: float = 0.0  # from the source's sample 0
    end_s: float = inf
    each_channel: bool = False
    inputs: tuple[str, ...] = ()  # the channels to learn from, if not all that `read` gives


def group_names(spans: list[LabelledSpan], fingerprints: list[str]) -> list[str]:
    """Spans that share samples share a group: overlapping spans of one file, and copies."""
    leader = list(range(len(spans)))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    by_file: dict[Path, list[int]] = defaultdict(list)
    first_with: dict[str, int] = {}
    for index, span in enumerate(spans):
        by_file[span.path.resolve()].append(index)
        leader[index] = first_with.setdefault(fingerprints[index], index)
    for indices in by_file.values():
        reached_s, before = -inf, indices[0]
        for index in sorted(indices, key=lambda index: spans[index].start_s):
            if spans[index].start_s < reached_s:
                leader[find(index)] = find(before)
            reached_s, before = max(reached_s, spans[index].end_s), index
    return [spans[find(index)].name for index in range(len(spans))]
