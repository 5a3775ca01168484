"""Finds the messages of an MCAP file without reading them.

The library's readers either need the index at the file's end, which a take that was cut off lacks, or read every byte.
"""

import struct
from collections.abc import Iterator
from io import SEEK_END, BytesIO
from typing import IO, NamedTuple

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Metadata
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC

_RECORD, _MESSAGE, _CHUNK = struct.Struct("<BQ"), struct.Struct("<HIQQ"), struct.Struct("<28xI")


class Place(NamedTuple):
    """Where a message's data is."""

    chunk: int
    """Where the compressed chunk that holds it starts, or 0 when `start` counts from the start of the file."""
    start: int
    length: int


class Found(NamedTuple):
    channel: int
    stamp_ns: int
    place: Place


def scan(file: IO[bytes]) -> Iterator[Found | Channel | Metadata]:
    """Stops quietly where the file is cut off."""
    if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
        raise ValueError("it does not start like an MCAP file")
    return _records(file, len(MCAP0_MAGIC), file.seek(0, SEEK_END), 0)


def read_message(file: IO[bytes], place: Place) -> bytes:
    source = _unpacked(file, place.chunk) if place.chunk else file
    source.seek(place.start)
    return source.read(place.length)


def _records(file: IO[bytes], at: int, end: int, chunk: int) -> Iterator[Found | Channel | Metadata]:
    while at + _RECORD.size <= end:
        file.seek(at)
        opcode, length = _RECORD.unpack(file.read(_RECORD.size))
        body = at + _RECORD.size
        at = body + length
        if opcode == Opcode.CHUNK and body + _CHUNK.size <= end:
            if _CHUNK.unpack(file.read(_CHUNK.size)) == (0,):  # no compression is named
                yield from _records(file, body + _CHUNK.size + 8, min(at, end), 0)
            elif at <= end:
                records = _unpacked(file, body)
                yield from _records(records, 0, records.seek(0, SEEK_END), body)
        elif at > end or opcode in (0, Opcode.DATA_END):  # A power cut leaves zeros.
            return
        elif opcode == Opcode.MESSAGE:
            channel, _, _, stamp_ns = _MESSAGE.unpack(file.read(_MESSAGE.size))
            yield Found(channel, stamp_ns, Place(chunk, body + _MESSAGE.size, length - _MESSAGE.size))
        elif opcode in (Opcode.CHANNEL, Opcode.METADATA):
            yield (Channel if opcode == Opcode.CHANNEL else Metadata).read(ReadDataStream(BytesIO(file.read(length))))


def _unpacked(file: IO[bytes], chunk: int) -> IO[bytes]:
    file.seek(chunk)
    stream, length = get_chunk_data_stream(Chunk.read(ReadDataStream(file)))
    return BytesIO(stream.read(length))
