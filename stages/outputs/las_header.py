"""The header and the records of a labelled LAS file."""

import copy
import struct
from dataclasses import replace
from typing import BinaryIO

import laspy
from laspy.header import Version

from stages.clouds.las_crs import read_crs
from stages.clouds.las_extra_bytes import ExtraField
from stages.clouds.las_records import EXTRA_BYTES, GEO_KEYS, MAX_VLR_BYTES, WAVEFORMS, WKT, Record
from stages.outputs.las_input import NOTES, LasInput

FIRST_WIDE_FORMAT = 6
"""From this point format on, classes go up to 255, and the CRS must be WKT."""


def output_records(
    source: LasInput, point_format: int, extras: list[ExtraField], notes: list[str]
) -> list[Record]:
    """Return all records but that of the compression, which laspy adds."""
    text = "\n".join(notes + source.notes).encode()
    # The notes go first, since an output is recognised by the start of its file.
    records = [
        Record(NOTES, b"Class names", text[start : start + MAX_VLR_BYTES])
        for start in range(0, len(text), MAX_VLR_BYTES)
    ]
    records += [_without_padding(r) if r.kind == GEO_KEYS else r for r in source.records]
    if point_format >= FIRST_WIDE_FORMAT:
        crs = read_crs(source.records, source.header.global_encoding.wkt)
        if not crs.in_wkt:
            # A file may have one WKT record. The GeoTIFF keys stay, for what WKT would lose.
            records = [r.superseded() if r.kind == WKT else r for r in records]
            records.append(Record(WKT, b"OGC coordinate system", crs.wkt().encode() + b"\0"))
    return [*records, Record(EXTRA_BYTES, b"Extra Bytes", b"".join(e.packed() for e in extras))]


def output_header(
    original: laspy.LasHeader, point_format: laspy.PointFormat, records: list[Record]
) -> laspy.LasHeader:
    """Return the header to write points under. `finish` completes it afterwards."""
    header = copy.deepcopy(original)
    # PDAL, and so QGIS, show extra fields only from version 1.4 on.
    header.set_version_and_point_format(max(header.version, Version(1, 4)), point_format)
    # As bytes, the records pass through laspy unchanged. LAS 1.4 forbids a longer header.
    header.vlrs.clear()
    vlrs = b"".join(r.header() + r.data() for r in records if not r.extended)
    header.extra_vlr_bytes = vlrs + original.extra_header_bytes + original.extra_vlr_bytes
    header.extra_header_bytes = b""

    kinds, encoding = {record.kind for record in records}, header.global_encoding
    if point_format.id >= FIRST_WIDE_FORMAT:
        encoding.wkt = True
    elif (WKT in kinds) != (GEO_KEYS in kinds):
        encoding.wkt = WKT in kinds
    encoding.waveform_data_packets_internal = WAVEFORMS in kinds
    encoding.waveform_data_packets_external &= WAVEFORMS not in kinds
    return header


def finish(file: BinaryIO, header: laspy.LasHeader, records: list[Record]) -> None:
    """Append the extended records, and write the header fields that laspy leaves out.

    `header` is that of the closed writer, with its counts.
    """
    extended = [record for record in records if record.extended]
    first, waveforms = file.seek(0, 2) if extended else 0, 0
    for record in extended:
        waveforms = file.tell() if record.kind == WAVEFORMS else waveforms
        file.write(record.header())
        file.writelines(record.blocks())
    file.seek(100)
    file.write(struct.pack("<I", len(header.vlrs) + len(records) - len(extended)))
    if header.point_format.id < FIRST_WIDE_FORMAT:
        # Readers from before LAS 1.4 know only these legacy counts.
        file.seek(107)
        file.write(struct.pack("<6I", header.point_count, *header.number_of_points_by_return[:5]))
    file.seek(227)
    file.write(struct.pack("<QQI", waveforms, first, len(extended)))


def _without_padding(directory: Record) -> Record:
    """Return a GeoTIFF directory that counts no blank entry as a key, which PDAL would refuse."""
    data = directory.data()
    entries = (data[end - 8 : end] for end in range(16, len(data) + 1, 8))
    keys = [entry for entry in entries if any(entry[:2])]
    if not keys:
        return directory
    return replace(directory, payload=data[:6] + struct.pack("<H", len(keys)) + b"".join(keys))
