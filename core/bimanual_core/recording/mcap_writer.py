"""Writes indexed, uncompressed MCAP through one buffer.

The library's writer copies each message five times into fresh memory, which takes most of a core at 32 cameras.
"""

import struct
import zlib
from collections import Counter, defaultdict
from typing import IO

from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

CHUNK_BYTES = 4 << 20
_MESSAGE, _CHUNK = struct.Struct("<BQHIQQ"), struct.Struct("<BQQQQIIQ")
_OPCODE_AND_LENGTH = 9


class McapWriter:
    def __init__(self, file: IO[bytes], profile: str) -> None:
        self._file, self._buffer, self._used = file, bytearray(2 * CHUNK_BYTES), 0
        self._index = defaultdict[int, list[tuple[int, int]]](list)
        self._summary = defaultdict[Opcode, list[bytes]](list)
        self._counts, self._span = Counter[int](), list[int]()
        file.write(MCAP0_MAGIC + _packed(records.Header(profile, "bimanual")))

    def schema(self, name: str, encoding: str, data: bytes) -> int:
        number = len(self._summary[Opcode.SCHEMA]) + 1
        self._declare(Opcode.SCHEMA, records.Schema(id=number, name=name, encoding=encoding, data=data))
        return number

    def channel(self, topic: str, encoding: str, schema: int, metadata: dict[str, str]) -> int:
        number = len(self._summary[Opcode.CHANNEL]) + 1
        self._declare(Opcode.CHANNEL, records.Channel(number, topic, encoding, metadata, schema))
        return number

    def metadata(self, name: str, values: dict[str, str]) -> None:
        at = self._file.tell()
        length = self._file.write(_packed(records.Metadata(name, values)))
        self._summary[Opcode.METADATA_INDEX].append(_packed(records.MetadataIndex(at, length, name)))

    def message(self, channel: int, stamp_ns: int, *parts: bytes) -> None:
        length = _MESSAGE.size - _OPCODE_AND_LENGTH + sum(map(len, parts))
        self._index[channel].append((stamp_ns, self._used))
        self._append(_MESSAGE.pack(Opcode.MESSAGE, length, channel, self._counts[channel], stamp_ns, stamp_ns), *parts)
        self._counts[channel] += 1
        if self._used >= CHUNK_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._index:
            self._write_chunk()
        self._file.flush()

    def finish(self) -> None:
        self.flush()
        self._file.write(_packed(records.DataEnd(0)))
        summary = self._summary
        statistics = records.Statistics(
            attachment_count=0,
            channel_count=len(summary[Opcode.CHANNEL]),
            channel_message_counts=dict(self._counts),
            chunk_count=len(summary[Opcode.CHUNK_INDEX]),
            message_count=self._counts.total(),
            message_start_time=min(self._span, default=0),
            message_end_time=max(self._span, default=0),
            metadata_count=len(summary[Opcode.METADATA_INDEX]),
            schema_count=len(summary[Opcode.SCHEMA]),
        )
        summary[Opcode.STATISTICS].append(_packed(statistics))
        start, offsets = self._file.tell(), []
        for opcode, group in sorted(summary.items()):
            at = self._file.tell()
            offsets.append(_packed(records.SummaryOffset(opcode, at, self._file.write(b"".join(group)))))
        self._file.write(b"".join([*offsets, _packed(records.Footer(start, self._file.tell(), 0)), MCAP0_MAGIC]))
        self._file.flush()

    def _declare(self, opcode: Opcode, record: records.McapRecord) -> None:
        self._summary[opcode].append(_packed(record))
        self._append(self._summary[opcode][-1])

    def _append(self, *parts: bytes) -> None:
        for part in parts:
            end = self._used + len(part)
            self._buffer.extend(bytes(max(0, end - len(self._buffer))))
            memoryview(self._buffer)[self._used : end] = part
            self._used = end

    def _write_chunk(self) -> None:
        stamps = [stamp for entries in self._index.values() for stamp, _ in entries]
        first, last, size, start = min(stamps), max(stamps), self._used, self._file.tell()
        length = _CHUNK.size + size
        with memoryview(self._buffer)[:size] as data:
            crc = zlib.crc32(data)
            self._file.write(_CHUNK.pack(Opcode.CHUNK, length - _OPCODE_AND_LENGTH, first, last, size, crc, 0, size))
            self._file.write(data)
        indexes, offsets = b"", {}
        for channel, entries in self._index.items():
            offsets[channel] = start + length + len(indexes)
            indexes += _packed(records.MessageIndex(channel, entries))
        self._file.write(indexes)
        entry = records.ChunkIndex(
            chunk_start_offset=start,
            chunk_length=length,
            compression="",
            compressed_size=size,
            uncompressed_size=size,
            message_start_time=first,
            message_end_time=last,
            message_index_length=len(indexes),
            message_index_offsets=offsets,
        )
        self._summary[Opcode.CHUNK_INDEX].append(_packed(entry))
        self._span, self._used = [min([first, *self._span]), max([last, *self._span])], 0
        self._index.clear()


def _packed(record: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    record.write(builder)
    return bytes(builder.end())  # type: ignore[no-untyped-call]
