"""A live log of the losses, in the file format that TensorBoard reads.

TensorBoard's own writers work in a thread, which answers a full disk with a traceback, and they
need its whole server installed. The file is a row of checksummed `Event` protocol buffers.
"""

import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import google_crc32c

FILE_NAME = "events.out.tfevents"
# Field numbers of the messages Event, SessionLog, Summary and Summary.Value.
WALL_TIME, STEP, FILE_VERSION, SUMMARY, SESSION_LOG = 1, 2, 3, 5, 7
STATUS, START = 1, 1
VALUE, TAG, SIMPLE_VALUE = 1, 1, 2
# Wire types.
INTEGER, DOUBLE, BYTES, FLOAT = 0, 1, 2, 5


@contextmanager
def event_log(folder: Path | None, start: int) -> Iterator[Callable[[int, dict[str, float]], None]]:
    """Yield `record(step, values)` for a run that begins after step `start`."""
    if folder is None:
        yield lambda step, values: None
        return
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in () if start else folder.glob(f"{FILE_NAME}.*"):
        earlier.unlink()
    with (folder / f"{FILE_NAME}.{time.time():.6f}").open("wb") as file:

        def write(step: int, content: bytes) -> None:
            event = _key(WALL_TIME, DOUBLE) + struct.pack("<d", time.time())
            event += _key(STEP, INTEGER) + _varint(step) + content
            file.write(_checksummed(struct.pack("<Q", len(event))) + _checksummed(event))
            file.flush()

        def record(step: int, values: dict[str, float]) -> None:
            scalars = (
                _field(TAG, tag.encode()) + _key(SIMPLE_VALUE, FLOAT) + struct.pack("<f", value)
                for tag, value in values.items()
            )
            write(step, _field(SUMMARY, b"".join(_field(VALUE, scalar) for scalar in scalars)))

        write(0, _field(FILE_VERSION, b"brain.Event:2"))
        # This tells TensorBoard to forget the steps that a killed run made after its last save.
        write(start + 1, _field(SESSION_LOG, _key(STATUS, INTEGER) + _varint(START)))
        yield record


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _key(number: int, wire_type: int) -> bytes:
    return _varint(number << 3 | wire_type)


def _field(number: int, content: bytes) -> bytes:
    return _key(number, BYTES) + _varint(len(content)) + content


def _checksummed(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
