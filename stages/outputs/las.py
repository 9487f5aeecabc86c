"""Writing labelled LAS and LAZ, a chunk at a time, under the input's own header."""

from pathlib import Path

import laspy
import numpy as np

from stages.clouds.fields import CHANNEL_FIELDS
from stages.clouds.las import extra_values
from stages.clouds.las_extra_bytes import ExtraField, making_way, standard_names
from stages.clouds.source import CloudFile
from stages.outputs.labelling import Additions, earlier_fields
from stages.outputs.las_conversion import SCAN_ANGLE_STEP, as_las, with_extra_bytes
from stages.outputs.las_header import FIRST_WIDE_FORMAT, finish, output_header, output_records
from stages.outputs.las_input import las_input

# From a point format to the least one that also has...
WITH_COLOR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
WITH_WIDE_CLASSES = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}
NARROW_CLASSES, WIDE_CLASSES = 32, 256
UNCLASSIFIED, OVERLAP = 1, 12
DESCRIPTIONS = {
    "label": "Class id, or -1 for none",
    "confidence": "Probability of the class",
    "uncertainty": "Novelty, from 0 to 1",
    "object": "Object id, or 0 for none",
}


def write_las(source: CloudFile, additions: Additions, path: Path, compress: bool) -> None:
    """Write a labelled LAS 1.4 file, in the least point format that holds what is asked for."""
    sample = additions.labelling.fields(slice(0))
    replaced = ["classification"] if additions.classified else []
    replaced += CHANNEL_FIELDS["color"] if additions.color else ()
    if source.las_points:
        given = las_input(source.path, source.las_points)
    else:
        given = as_las(source, {*sample, *(f"{name}_input" for name in replaced)})
    old = given.header.point_format.id
    new = _point_format(old, additions)

    # Standard fields that are about to be overwritten stay, as extra ones.
    kept = {f"{name}_input": name for name in replaced if name in standard_names(old)}
    added = [ExtraField.new(n, v.dtype, DESCRIPTIONS.get(n, "")) for n, v in sample.items()]
    added += [ExtraField.new(n, np.dtype("u2"), f"The input's {v}") for n, v in kept.items()]
    new_names = {extra.name for extra in added} | (standard_names(new) - standard_names(old))
    new_names.update(earlier_fields(extra.name for extra in given.extras))
    extras = making_way(given.extras, new_names) + added
    records = output_records(given, new, extras, additions.notes)
    header = output_header(given.header, with_extra_bytes(new, extras), records)

    with path.open("wb") as file:
        writer = laspy.LasWriter(file, header, compress, closefd=False, encoding_errors="replace")
        start = 0
        for before in given.chunks:
            rows = slice(start, start := start + len(before))
            after = _copied(before, header.point_format)
            values = additions.labelling.fields(rows) | {k: before[v] for k, v in kept.items()}
            for name, column in values.items():
                extra_values(after, extras)[name] = column
            _overwrite(after, before, additions, rows)
            writer.write_points(after)
        writer.close()
        finish(file, writer.header, records)


def _point_format(old: int, additions: Additions) -> int:
    number = WITH_COLOR.get(old, old) if additions.color else old
    if any(additions.labelling.card.ids[label] >= NARROW_CLASSES for label in additions.classified):
        return WITH_WIDE_CLASSES.get(number, number)
    return number


def _copied(
    before: laspy.PackedPointRecord, point_format: laspy.PointFormat
) -> laspy.PackedPointRecord:
    """Return the points in another format, whose extra bytes begin with theirs."""
    old = before.point_format
    after = laspy.PackedPointRecord.zeros(len(before), point_format)
    source, target = (p.array.view(np.uint8).reshape(len(p), -1) for p in (before, after))
    if old.id == point_format.id:
        target[:, : old.size] = source
        return after
    extra = slice(point_format.num_standard_bytes, None)
    target[:, extra][:, : old.num_extra_bytes] = source[:, old.num_standard_bytes :]
    for name in set(old.standard_dimension_names) & set(point_format.standard_dimension_names):
        after[name] = np.asarray(before[name])
    if old.id < FIRST_WIDE_FORMAT <= point_format.id:
        after["scan_angle"] = np.round(before["scan_angle_rank"] / SCAN_ANGLE_STEP)
        # These formats reserve the class, and have a flag in its place.
        is_overlap = after["classification"] == OVERLAP
        after["overlap"] = is_overlap.astype(np.uint8)
        after["classification"][is_overlap] = UNCLASSIFIED
    return after


def _overwrite(
    points: laspy.PackedPointRecord,
    before: laspy.PackedPointRecord,
    additions: Additions,
    rows: slice,
) -> None:
    if additions.color:
        for name, values in additions.colors(rows).items():
            points[name] = values.astype(np.uint16) * 257
    if additions.classified:
        labels = additions.labelling.labels(rows)
        ids = np.array(additions.labelling.card.ids)[labels]
        chosen = np.isin(labels, additions.classified)
        if additions.overwritten:
            # The input's classes count, since a raised format has turned its 12 into 1.
            chosen &= np.isin(before["classification"], additions.overwritten)
        points["classification"] = np.where(chosen, ids, points["classification"]).astype(np.uint8)
