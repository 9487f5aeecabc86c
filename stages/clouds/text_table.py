"""Delimited text with coordinates in it, as scanners, spreadsheets and people write it."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from stages.clouds.columns import Columns
from stages.clouds.fields import Fields, is_whole
from stages.clouds.text_layout import COMMENT, TextLayout, find_layout, is_comment
from stages.clouds.text_lines import NUMBER, cells_of, text_blocks

MISSING = ["", "nan", "NaN", "NAN", "-nan", "NA", "N/A"]


@dataclass(frozen=True)
class TextTable:
    layout: TextLayout
    fields: Fields
    """Coordinates are float64, other whole numbers are integers, and text is `object`."""


def read_text_table(path: Path, columns: Columns) -> TextTable:
    """Read a cloud a block at a time, so that memory holds its numbers but never all its text."""
    layout, blocks = text_rows(path, columns)
    parts: dict[str, list[np.ndarray]] = {name: [] for name in layout.names}
    for rows in blocks:
        for place, name in enumerate(layout.names):
            values = rows[name].to_numpy()
            parts[name].append(values if place in layout.axes else _narrowed(values))
    fields = {name: np.concatenate(parts.pop(name)) for name in layout.names}
    # A separator at the end of each line makes a column with neither name nor value.
    while not layout.is_named and len(fields) > 3 and pd.isna(fields[[*fields][-1]]).all():
        fields.popitem()
    return TextTable(layout, fields)


def text_rows(
    path: Path, columns: Columns, only_coordinates_are_numbers: bool = False
) -> tuple[TextLayout, Iterator[pd.DataFrame]]:
    """Return a file's layout, and its rows in blocks that are indexed by line number."""
    blocks = text_blocks(path)
    start = next(blocks, "")
    layout = find_layout(path, start, columns)

    def parsed() -> Iterator[pd.DataFrame]:
        line = len(layout.preamble) + 1
        for text in chain([start.split("\n", line - 1)[-1]], blocks):
            text = _without_comments(text, layout)
            rows = _parse(text, line, layout, only_coordinates_are_numbers)
            line += len(rows)
            rows = _points(rows, text, layout, is_pts=path.suffix.lower() == ".pts")
            for name in (layout.names[place] for place in layout.axes):
                rows[name] = _numbers(rows[name], layout.decimal)
            yield rows

    return layout, parsed()


def _without_comments(text: str, layout: TextLayout) -> str:
    if "#" not in text and "/" not in text:
        return text
    return COMMENT.sub(
        lambda line: "" if is_comment(line[0], layout.separator, layout.axes) else line[0], text
    )


def _parse(text: str, first_line: int, layout: TextLayout, keep_text: bool) -> pd.DataFrame:
    """Return a row for each line, even an empty one."""
    width = len(layout.names)
    places = range(width + layout.spare)
    # pandas takes the width from the first line, and would drop the extra cells of that one.
    widest = layout.separator.join("0" * len(places))
    try:
        rows = pd.read_csv(
            io.BytesIO(f"{widest}\n{text}".encode()),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            names=places,
            index_col=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            keep_default_na=False,
            na_values=[""] if keep_text else MISSING,
            dtype={place: str for place in places if keep_text and place not in layout.axes},
        ).iloc[1:]
    except pd.errors.ParserError:
        _refuse_long_row(text, first_line, layout, len(places))
        raise
    if layout.spare and rows.iloc[:, width:].notna().any(axis=None):
        _refuse_long_row(text, first_line, layout, len(places))
    rows = rows.iloc[:, :width].set_axis(layout.names, axis=1)
    return rows.set_axis(pd.RangeIndex(first_line, first_line + len(rows)))


def _refuse_long_row(text: str, first_line: int, layout: TextLayout, most_cells: int) -> None:
    width = len(layout.names)
    for number, line in enumerate(text.split("\n"), first_line):
        cells = cells_of(line, layout.separator)
        if len(cells) > most_cells or any(cells[width:]):
            raise ValueError(f"line {number} has {len(cells)} values for {width} columns")


def _points(rows: pd.DataFrame, text: str, layout: TextLayout, is_pts: bool) -> pd.DataFrame:
    """Drop blank lines, keep rows of NaN, and refuse rows that stop short."""
    filled = (place for place in reversed(range(rows.shape[1])) if rows.iloc[:, place].count())
    full_width = max(next(filled, 0), *layout.axes) + 1
    doubtful = rows.index[rows.iloc[:, full_width - 1].isna()]
    if doubtful.empty:
        return rows
    lines, dropped = text.split("\n"), []
    for number in doubtful:
        cells = cells_of(lines[number - rows.index[0]], layout.separator)
        next_scan = is_pts and len(cells) == 1 and cells[0].isdigit()
        if not any(cells) or next_scan:
            dropped.append(number)
        elif len(cells) < full_width:
            raise ValueError(
                f"line {number} has {len(cells)} of {full_width} values, so the file is "
                "truncated or the line is not a point"
            )
    return rows.drop(index=dropped)


def _numbers(column: pd.Series, decimal: str) -> pd.Series:
    if column.dtype.kind in "iuf":
        return column.astype(float)
    # One bad cell leaves a whole column as text.
    cells = column.dropna().astype(str).str.strip()
    other_mark = "." if decimal == "," else ","
    for line, cell in cells[cells != ""].items():
        if not NUMBER.fullmatch(cell):
            raise ValueError(f"line {line} has {cell!r} for {column.name}, which is no number")
        if other_mark in cell:
            raise ValueError(
                f"line {line} has {cell!r} for {column.name}, but other coordinates have "
                f"'{decimal}' as the decimal mark"
            )
    return cells[cells != ""].str.replace(",", ".").astype(float).reindex(column.index)


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Return whole numbers as small integers, however they were written."""
    if not len(values):
        return np.empty(0, np.uint8)
    if is_whole(values):
        low, high = values.min(), values.max()
        for kind in (np.uint8, np.uint16, np.int32):
            if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
                return values.astype(kind)
        if low >= -(2**53) and high <= 2**53:
            return values.astype(np.int64)
    return values
