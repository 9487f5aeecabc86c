"""LAS, LAZ and COPC, read a chunk at a time."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.known import vlr_factory
from laspy.vlrs.vlrlist import VLRList

from stages.clouds import degrees
from stages.clouds.fields import Fields
from stages.clouds.las_crs import read_crs
from stages.clouds.las_extra_bytes import ExtraField, extra_fields
from stages.clouds.las_records import LASZIP, VLR_HEADER, WKT, Record, Span, read_records
from stages.clouds.source import CHUNK, CloudFile, check_claim
from stages.runtime.errors import InputError, reading
from stages.runtime.progress import log

LAZ_POINTS_PER_BYTE = 100
"""Far more than LAZ reaches even on identical points."""


class PointRecords:
    """A file's points, a chunk at a time. LAZ can be told to decompress them only once."""

    def __init__(self, path: Path, header: laspy.LasHeader) -> None:
        self._path, self._header = path, header
        self._store: io.BufferedRandom | None = None
        self._chunks: list[tuple[int, int, laspy.PointFormat]] = []

    def keep_in(self, store: io.BufferedRandom) -> None:
        """Keep what the next reading decompresses at the end of a temporary file."""
        self._store = store if self._header.are_points_compressed else None

    def __iter__(self) -> Iterator[laspy.ScaleAwarePointRecord]:
        store, header = self._store, self._header
        if store and sum(count for _, count, _ in self._chunks) == header.point_count:
            for start, count, form in self._chunks:
                store.seek(start)
                array = np.empty(count, form.dtype())
                store.readinto(array.view(np.uint8).data)
                yield laspy.ScaleAwarePointRecord(array, form, header.scales, header.offsets)
            return
        self._chunks = []
        for points in point_chunks(self._path):
            if store:
                self._chunks.append((store.seek(0, 2), len(points), points.point_format))
                store.write(points.array.view(np.uint8).data)
            yield points


def open_las(path: Path) -> CloudFile:
    header, records = read_header(path), read_records(path)
    extras = extra_fields(records, header.point_format)
    standard = [n for n in header.point_format.standard_dimension_names if n not in set("XYZ")]

    records_of = PointRecords(path, header)

    def chunks() -> Iterator[Fields]:
        for points in records_of:
            fields = {name: np.asarray(points[name]) for name in (*"xyz", *standard)}
            stored = extra_values(points, extras)
            yield fields | {extra.name: extra.scaled(stored[extra.name]) for extra in extras}

    stated = _stated_metres(path, header, records)
    return CloudFile(
        path, header.point_count, chunks, stated, has_las_classes=True, las_points=records_of
    )


def read_header(path: Path) -> laspy.LasHeader:
    """Return the header with the records of its CRS. `read_records` gives all of them."""
    with _reader(path) as reader:
        header = reader.header
    room = path.stat().st_size - header.offset_to_point_data
    per_byte = LAZ_POINTS_PER_BYTE if header.are_points_compressed else 1 / header.point_format.size
    check_claim(header.point_count, round(room * per_byte, 3))
    header.evlrs = VLRList(
        vlr_factory(laspy.VLR(WKT[0].decode(), record.kind[1], "", record.data()))
        for record in read_records(path)
        if record.extended and record.kind[0] == WKT[0]
    )
    return header


def point_chunks(path: Path) -> Iterator[laspy.ScaleAwarePointRecord]:
    """Yield the points with their extra bytes undivided, for `extra_values`."""
    remedy = "It is truncated or damaged: copy it again."
    with reading(path, "LAS", remedy), _reader(path) as reader:
        yield from reader.chunk_iterator(CHUNK)


def extra_values(points: laspy.PackedPointRecord, extras: list[ExtraField]) -> np.ndarray:
    """Return a view of the points' extra bytes as the named fields, unscaled."""
    standard = ("X", f"V{points.point_format.num_standard_bytes}")  # No extra field has this name.
    return points.array.view([standard, *((extra.name, extra.dtype) for extra in extras)])


class _PatchedFile(io.BufferedReader):
    """A file that reads as if it began with other bytes."""

    def __init__(self, path: Path, start: bytes) -> None:
        super().__init__(io.FileIO(path))
        self.start = start

    def read(self, size: int | None = -1, /) -> bytes:
        position, data = self.tell(), super().read(size)
        patch = self.start[position : position + len(data)]
        return patch + data[len(patch) :]


@contextmanager
def _reader(path: Path) -> Iterator[laspy.LasReader]:
    """Open a file for laspy with the user ids blanked in the records that it has no need of.

    It would use only the first Extra Bytes record, and fails on some valid ones.
    """
    hidden = [
        record.payload.start - VLR_HEADER.size + 2
        for record in read_records(path)
        if isinstance(record.payload, Span)
        and not record.extended
        and record.kind[0] not in (LASZIP[0], WKT[0])
    ]
    with path.open("rb") as file:
        start = bytearray(file.read(max(hidden, default=0) + 1))
    for position in hidden:
        start[position] = 0
    with laspy.LasReader(_PatchedFile(path, bytes(start)), read_evlrs=False) as reader:
        yield reader


def _stated_metres(
    path: Path, header: laspy.LasHeader, records: list[Record]
) -> tuple[float, float | None] | None:
    crs = read_crs(records, header.global_encoding.wkt)
    if crs.horizontal and crs.horizontal.is_geographic:
        raise InputError(f"{path} has its coordinates in degrees. {degrees.REMEDY}")
    if crs.horizontal and crs.horizontal.is_geocentric:
        raise InputError(f"{path} is earth-centred, so z is not up. Reproject it to a map CRS.")
    if crs.unreadable:
        log.warning(
            "%s has a coordinate system (CRS) that cannot be read. Outputs copy it unchanged. %s",
            path,
            "Its GeoTIFF keys give the units." if crs.horizontal else "--units gives its units.",
        )
    return crs.metres()
