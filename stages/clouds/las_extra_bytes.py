"""The fields that follow the standard ones in a LAS point, as Extra Bytes records describe them."""

import struct
from collections.abc import Container
from dataclasses import dataclass, replace
from itertools import chain, count

import laspy
import numpy as np

from stages.clouds.fields import names_making_way
from stages.clouds.las_records import EXTRA_BYTES, MAX_VLR_BYTES, Record

DESCRIPTOR_BYTES = 192
MAX_EXTRA_FIELDS = MAX_VLR_BYTES // DESCRIPTOR_BYTES
NAME_BYTES = 32
TYPES = [np.dtype(f"<{code}") for code in "u1 i1 u2 i2 u4 i4 u8 i8 f4 f8".split()]  # noqa: SIM905
"""Data types 1 to 10. The next twenty are pairs and triples of them, and 0 is plain bytes."""
HAS_MIN_AND_MAX, HAS_SCALE, HAS_OFFSET = 0b110, 0b1000, 0b10000
UNDOCUMENTED_BYTES = 7
"""The most in one field. laspy takes a higher count for the flags that share its byte."""


@dataclass(frozen=True)
class ExtraField:
    name: str
    descriptor: bytes
    """As the file has it, with its no_data, scale, offset and description."""

    @classmethod
    def new(cls, name: str, dtype: np.dtype, description: str = "") -> "ExtraField":
        data_type = TYPES.index(dtype.newbyteorder("<")) + 1
        return cls(name, struct.pack("<2xB157x32s", data_type, description.encode()))

    @property
    def dtype(self) -> np.dtype:
        data_type, options = self.descriptor[2:4]
        more, position = divmod(data_type - 1, len(TYPES))
        base, width = (TYPES[position], more + 1) if data_type else (TYPES[0], options)
        return base if width == 1 else np.dtype((base, width))

    def scaled(self, stored: np.ndarray) -> np.ndarray:
        """Return the values that stored ones stand for."""
        data_type, options = self.descriptor[2:4]
        for flag, start, operation in ((HAS_SCALE, 112, np.multiply), (HAS_OFFSET, 136, np.add)):
            if data_type and options & flag:
                width = self.dtype.shape[0] if self.dtype.shape else 1
                stored = operation(stored, np.frombuffer(self.descriptor, "<f8", width, start))
        return stored

    def packed(self) -> bytes:
        """Return the descriptor under the field's name, without a minimum or a maximum.

        Those of an input are often stale, and programs disagree on whether they are scaled.
        """
        descriptor = bytearray(self.descriptor)
        descriptor[4:36] = _encoded(self.name).ljust(NAME_BYTES, b"\0")
        if descriptor[2]:
            descriptor[3] &= ~HAS_MIN_AND_MAX
        descriptor[64:112] = bytes(48)
        return bytes(descriptor)


def extra_fields(records: list[Record], point_format: laspy.PointFormat) -> list[ExtraField]:
    """Return fields of distinct names that cover all the extra bytes of a point.

    Each program that adds fields may add a record, so all of them count, in order.
    """
    room = point_format.num_extra_bytes
    fields = [
        ExtraField(data[4:36].partition(b"\0")[0].decode(errors="surrogateescape"), data)
        for data in _descriptors(records)
    ]
    if _size(fields) > room:  # A later record may repeat an earlier one.
        fields = list({field.name: field for field in fields}.values())
    # The standard holds a description void that does not fit the points.
    if _size(fields) > room or any(field.descriptor[2] > 3 * len(TYPES) for field in fields):
        fields = []
    fields = [field for field in fields if field.dtype.itemsize]
    for start in range(_size(fields), room, UNDOCUMENTED_BYTES):
        width = min(UNDOCUMENTED_BYTES, room - start)
        fields.append(ExtraField("ExtraBytes", struct.pack("<3xB188x", width)))
    taken = standard_names(point_format.id)
    named = []
    for field in fields:
        name = field.name + "_input" * (field.name in standard_names(point_format.id))
        named.append(replace(field, name=_free_name(name or "unnamed", taken)))
        taken.add(named[-1].name)
    return named


def making_way(fields: list[ExtraField], added: set[str]) -> list[ExtraField]:
    """Return the fields, with those that are called like an added one as `<name>_input`."""
    renamed = names_making_way([field.name for field in fields], added)
    taken = added | set(renamed)
    result = []
    for field in fields:
        if renamed[field.name] != field.name or len(_encoded(field.name)) > NAME_BYTES:
            field = replace(field, name=_free_name(renamed[field.name], taken))
            taken.add(field.name)
        result.append(field)
    return result


def standard_names(point_format: int) -> set[str]:
    """Return the names that laspy has for a format's own fields, packed and unpacked."""
    standard = laspy.PointFormat(point_format)
    return {*standard.dimension_names, *standard.dtype().names, *"xyz"}


def _descriptors(records: list[Record]) -> list[bytes]:
    payloads = (record.data() for record in records if record.kind == EXTRA_BYTES)
    return [
        data[end - DESCRIPTOR_BYTES : end]
        for data in payloads
        for end in range(DESCRIPTOR_BYTES, len(data) + 1, DESCRIPTOR_BYTES)
    ]


def _size(fields: list[ExtraField]) -> int:
    return sum(field.dtype.itemsize for field in fields)


def _encoded(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _free_name(name: str, taken: Container[str]) -> str:
    """Return the name, shortened and numbered if it is taken or too long for a descriptor."""
    stem = _encoded(name)[: NAME_BYTES - 4].decode(errors="ignore")
    choices = chain([name], (f"{stem}_{number}" for number in count(2)))
    return next(n for n in choices if n not in taken and len(_encoded(n)) <= NAME_BYTES)
