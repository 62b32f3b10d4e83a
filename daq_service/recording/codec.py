"""Records as MCAP messages, in encodings that MCAP viewers know: JSON, and ROS 1 for samples."""

import struct
from functools import cache, lru_cache

import numpy as np
from mcap.records import Channel, Schema

from daq_service.processes.json_codec import dump_json, json_schema, load_json
from daq_service.recording.records import DriveLog, Event, Gap, Record, RunEnd, RunHeader, StepLog
from rigwatch_drivers.block import Block, Conditions, SourceInfo

Stored = Record | RunHeader | RunEnd

# Channel ids are fixed, so that a message can be read when its channel's definition is lost.
_JSON_CHANNELS: dict[int, tuple[type[Stored], str]] = {
    1: (RunHeader, "/run"),
    2: (SourceInfo, "/sources"),
    3: (DriveLog, "/drive"),
    4: (StepLog, "/steps"),
    5: (Event, "/events"),
    6: (Gap, "/gaps"),
    7: (RunEnd, "/end"),
}
CHANNEL_IDS = {kind: number for number, (kind, _) in _JSON_CHANNELS.items()}
FIRST_SOURCE_ID = 256  # each source has a channel of its own, from here up

BLOCK_SCHEMA = Schema(
    id=1,
    name="rigwatch/Block",
    encoding="ros1msg",
    data=b"""\
uint64 number
uint64 first_sample
uint64 stretch_start
int64 time_ns
uint32 channel_count
uint32 sample_count
string source
string conditions  # JSON
float32[] samples  # channel after channel
""",
)
_BLOCK_NUMBERS = struct.Struct("<QQQqII")
_LENGTH = struct.Struct("<I")


def define_channel(channel_id: int, record: Stored) -> tuple[Schema, Channel]:
    """Viewers such as PlotJuggler leave out a channel that has no schema."""
    if isinstance(record, Block):
        schema, topic, encoding = BLOCK_SCHEMA, f"/samples/{record.source}", "ros1"
    else:
        schema, topic, encoding = _json_schema(channel_id), _JSON_CHANNELS[channel_id][1], "json"
    return schema, Channel(channel_id, topic, encoding, {}, schema.id)


@cache
def _json_schema(channel_id: int) -> Schema:
    kind = _JSON_CHANNELS[channel_id][0]
    name = f"rigwatch/{kind.__name__}"
    return Schema(BLOCK_SCHEMA.id + channel_id, json_schema(kind), "jsonschema", name)


def encode(record: Stored) -> list[bytes | memoryview]:
    """The message's data, in parts, so that the samples are not copied here."""
    if not isinstance(record, Block):
        return [dump_json(record)]
    samples = np.ascontiguousarray(record.samples, dtype="<f4")
    source, conditions = record.source.encode(), dump_json(record.conditions)
    head = _BLOCK_NUMBERS.pack(
        record.number, record.first_sample, record.stretch_start, record.time_ns, *samples.shape
    )
    for text in (source, conditions):
        head += _LENGTH.pack(len(text)) + text
    return [head + _LENGTH.pack(samples.size), samples.reshape(-1).view(np.uint8).data]


@lru_cache(maxsize=16)
def _conditions(text: bytes) -> Conditions:
    return load_json(Conditions, text)


def decode(channel_id: int, data: memoryview) -> Stored | None:
    """None for a channel that a later release has added. Raises ValueError or struct.error."""
    if channel_id < FIRST_SOURCE_ID:
        known = _JSON_CHANNELS.get(channel_id)
        return load_json(known[0], bytes(data)) if known else None
    return decode_block(data)


def decode_block(data: memoryview) -> Block:
    number, first, stretch, time_ns, channels, length = _BLOCK_NUMBERS.unpack_from(data)
    at, texts = _BLOCK_NUMBERS.size, []
    for _ in ("source", "conditions"):
        (size,) = _LENGTH.unpack_from(data, at)
        at += _LENGTH.size + size
        texts.append(bytes(data[at - size : at]))
    samples = np.frombuffer(data, "<f4", channels * length, at + _LENGTH.size)
    aligned = samples.reshape(channels, length).copy()
    return Block(texts[0].decode(), number, first, stretch, time_ns, _conditions(texts[1]), aligned)
