"""Refusing, before any labelling, a file whose output could not be written."""

import errno
import os
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from stages.clouds.fields import require_field
from stages.clouds.formats import LAS_SUFFIXES
from stages.clouds.las import point_chunks
from stages.clouds.las_extra_bytes import MAX_EXTRA_FIELDS, ExtraField
from stages.clouds.las_records import WAVEFORMS
from stages.clouds.source import CloudFile
from stages.outputs.las_conversion import as_las, grid
from stages.outputs.las_header import FIRST_WIDE_FORMAT
from stages.outputs.las_input import las_input
from stages.runtime.errors import InputError
from stages.runtime.progress import log

MAX_OWN_FIELDS = MAX_EXTRA_FIELDS - 7
"""There must be room for three added fields, and for the input's colour and classification."""


def require_writable(file: CloudFile, target: Path, has_objects: bool = False) -> None:
    """Refuse a file that the format of `target` cannot hold."""
    room = MAX_OWN_FIELDS - has_objects
    if file.path.suffix.lower() in LAS_SUFFIXES:
        _check_las(file.path, room, compress=target.suffix.lower() == ".laz")
    elif target.suffix.lower() in LAS_SUFFIXES:
        _check_conversion(file, room)


def require_creatable(target: Path) -> None:
    """Raise the OSError that writing a file would."""
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
    folder = next(filter(Path.exists, target.parents))
    # An output is first written under a name as long as this.
    NamedTemporaryFile(dir=folder, prefix=f".{target.name}.", suffix=".tmp").close()


def _check_las(path: Path, room: int, compress: bool) -> None:
    given = las_input(path, point_chunks(path))
    _require_room(path, given.extras, room, "Remove some of them.")
    point_format = given.header.point_format
    if compress and point_format.has_waveform_packet and point_format.id >= FIRST_WIDE_FORMAT:
        # lazrs 0.8 garbles the waveform fields wherever the channel changes.
        channels = {n for points in given.chunks for n in np.unique(points["scanner_channel"])}
        if len(channels) > 1:
            raise InputError(
                f"{path} has waveform fields from several scanner channels, which would be "
                "damaged in LAZ. Decompress it to .las, and label that."
            )
    encoding = given.header.global_encoding
    claimed = encoding.waveform_data_packets_internal or encoding.waveform_data_packets_external
    if claimed and all(record.kind != WAVEFORMS for record in given.records):
        log.warning("%s refers to waveform packets, but neither it nor a .wdp file has them.", path)


def _check_conversion(file: CloudFile, room: int) -> None:
    chunks = list(file.chunks())
    names = [require_field(file.path, chunks[0], axis) for axis in "xyz"]
    grid(file.path, [np.concatenate([chunk[name] for chunk in chunks]) for name in names])
    # A column becomes at most two fields, so only a very wide table has to be converted to tell.
    if 2 * sum(values[:1].size for values in chunks[0].values()) > room:
        _require_room(file.path, as_las(file, set()).extras, room, "Leave out --laz.")


def _require_room(path: Path, extras: list[ExtraField], room: int, remedy: str) -> None:
    if len(extras) > room:
        raise InputError(
            f"{path} has {len(extras):,} extra fields, and labelled LAS has room for "
            f"{room}. {remedy}"
        )
