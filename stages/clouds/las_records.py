"""A LAS file's variable-length records, byte for byte.

laspy rewrites the records that it knows, and loads extended ones whole, waveforms included.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

VLR_HEADER = struct.Struct("<2x16sHH32s")
EVLR_HEADER = struct.Struct("<2x16sHQ32s")
MAX_VLR_BYTES = 2**16 - 1
BLOCK_BYTES = 2**24

Kind = tuple[bytes, int]
"""A user id and a record id."""
EXTRA_BYTES = (b"LASF_Spec", 4)
SUPERSEDED = (b"LASF_Spec", 7)
WAVEFORMS = (b"LASF_Spec", 65535)
WKT = (b"LASF_Projection", 2112)
GEO_KEYS = (b"LASF_Projection", 34735)
GEO_DOUBLES = (b"LASF_Projection", 34736)
LASZIP = (b"laszip encoded", 22204)


@dataclass(frozen=True)
class Span:
    """Bytes that stay in their file until they are needed."""

    path: Path
    start: int
    length: int

    def __len__(self) -> int:
        return self.length


@dataclass(frozen=True)
class Record:
    kind: Kind
    description: bytes
    payload: bytes | Span
    extended: bool = False
    """Whether it follows the points, as an EVLR."""

    def blocks(self) -> Iterator[bytes]:
        """Yield the payload in pieces of bounded size."""
        if isinstance(self.payload, bytes):
            yield self.payload
            return
        with self.payload.path.open("rb") as file:
            file.seek(self.payload.start)
            for done in range(0, len(self.payload), BLOCK_BYTES):
                yield file.read(min(BLOCK_BYTES, len(self.payload) - done))

    def data(self) -> bytes:
        return b"".join(self.blocks())

    def header(self) -> bytes:
        layout = EVLR_HEADER if self.extended else VLR_HEADER
        return layout.pack(*self.kind, len(self.payload), self.description)

    def superseded(self) -> "Record":
        """Return the record under the id that tells readers to pass over it."""
        return replace(self, kind=SUPERSEDED)


def read_records(path: Path) -> list[Record]:
    """Return the records before the points, and then those after them."""
    with path.open("rb") as file:
        header = file.read(247)
    if header[:4] != b"LASF" or len(header) < 227:
        raise ValueError("it does not start with a LAS header")
    header_size, points_start, count = struct.unpack_from("<HII", header, 94)
    size = path.stat().st_size
    records = _chain(path, header_size, min(points_start, size), count, extended=False)
    if header[25] >= 4:  # The minor version.
        start, count = struct.unpack_from("<QI", header, 235)
        records += _chain(path, start, size, count, extended=True)
    return records


def read_record(path: Path, position: int, extended: bool) -> tuple[Record, Span]:
    """Return the record whose header is at `position`, and where it says that its payload lies."""
    layout = EVLR_HEADER if extended else VLR_HEADER
    with path.open("rb") as file:
        file.seek(position)
        user_id, record_id, length, description = layout.unpack(file.read(layout.size))
    span = Span(path, position + layout.size, length)
    return Record((user_id.partition(b"\0")[0], record_id), description, span, extended), span


def first_data(records: list[Record], kind: Kind) -> bytes:
    """Return the payload of the first record of a kind, or no bytes."""
    return next((record.data() for record in records if record.kind == kind), b"")


def _chain(path: Path, position: int, end: int, count: int, extended: bool) -> list[Record]:
    records: list[Record] = []
    header_size = (EVLR_HEADER if extended else VLR_HEADER).size
    while len(records) < count and position + header_size * (count - len(records)) <= end:
        record, span = read_record(path, position, extended)
        records.append(record)
        position = span.start + span.length
    if count and (len(records) < count or position > end):
        raise ValueError(
            "its last records are missing, so it is truncated"
            if extended
            else "its header is truncated or damaged"
        )
    return records
