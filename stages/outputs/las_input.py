"""What a LAS output is made from: an input's header, records, extra fields and points."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import laspy

from stages.clouds.las import read_header
from stages.clouds.las_extra_bytes import ExtraField, extra_fields
from stages.clouds.las_records import (
    EVLR_HEADER,
    EXTRA_BYTES,
    LASZIP,
    WAVEFORMS,
    Record,
    Span,
    read_record,
    read_records,
)
from stages.outputs.notes import inherited_notes
from stages.runtime.errors import InputError

NOTES = (b"e3dpc", 1)
APPENDIX = (b"e3dpc", 2)


@dataclass(frozen=True)
class LasInput:
    header: laspy.LasHeader
    records: list[Record]
    """Those that stay true in the output."""
    extras: list[ExtraField]
    notes: list[str]
    chunks: Iterable[laspy.PackedPointRecord]


def las_input(path: Path, points: Iterable[laspy.PackedPointRecord]) -> LasInput:
    """Return the parts of a LAS file. Neither its points nor its waveforms are read yet."""
    header, records = read_header(path), read_records(path)
    carried = [
        record
        for record in records
        if record.kind not in (EXTRA_BYTES, LASZIP, NOTES) and record.kind[0] != b"copc"
    ]
    if header.point_format.has_waveform_packet and all(r.kind != WAVEFORMS for r in records):
        carried += _unlisted_waveforms(path, header)
    extras = extra_fields(records, header.point_format)
    return LasInput(header, carried, extras, inherited_notes(las_notes(records)), points)


def las_notes(records: list[Record]) -> list[str]:
    text = b"".join(record.data() for record in records if record.kind == NOTES)
    return text.decode(errors="replace").splitlines()


def _unlisted_waveforms(path: Path, header: laspy.LasHeader) -> list[Record]:
    """Return the record of waveform packets that ends a LAS 1.3 file, or is a `.wdp` beside it.

    Points give their packets' places from the start of this record, so it can move as a whole.
    """
    position = header.start_of_waveform_data_packet_record
    if header.global_encoding.waveform_data_packets_external:
        beside = (path.with_suffix(suffix) for suffix in (".wdp", ".WDP"))
        holder, position = next(filter(Path.is_file, beside), None), 0
    else:
        holder = path if 0 < position < path.stat().st_size else None
    if holder is None:
        return []
    size = holder.stat().st_size
    if position + EVLR_HEADER.size <= size:
        record, span = read_record(holder, position, extended=True)
        if record.kind[1] == WAVEFORMS[1] and span.start + span.length <= size:
            # Some writers leave the length at zero.
            return [
                replace(record, kind=WAVEFORMS, payload=Span(holder, span.start, size - span.start))
            ]
    raise InputError(
        f"The waveform packets of {path} cannot be kept: {holder.name} has no whole record of "
        f"them at byte {position:,}. Copy it again, or convert it to a point format without them."
    )
