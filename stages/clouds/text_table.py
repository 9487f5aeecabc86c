"""Delimited text with coordinates in it, as scanners, spreadsheets and people write it."""

import csv
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from stages.clouds.fields import find_field

# Spaces go before commas: in `1,5 2,5 3,5` the commas are decimal points.
SEPARATORS = ("\t", ";", "|", " ", ",")
NUMBER = re.compile(r"[+-]?((\d+[.,]\d+|\d+\.?|\.\d+)(e[+-]?\d+)?|nan|inf)", re.IGNORECASE)
UNIT = re.compile(r"[\[(]?([cm]?m|ft|met(er|re)s?|feet|-)[\])]?", re.IGNORECASE)
COMMENT = re.compile(r"//|#(?!N/A|[A-Z/0]+[!?])")
"""A spreadsheet's #N/A or #REF! starts a row, not a comment."""
MISSING = ["", "nan", "NaN", "NAN", "-nan", "NA", "N/A"]
SAMPLE_LINES = 200
MAX_LINE = 2**16


@dataclass(frozen=True)
class TextTable:
    rows: pd.DataFrame
    """Indexed by line number. Without a header, the columns are x, y, z, field_4, field_5..."""
    has_header: bool
    preamble: list[str]
    """The lines above the first row."""


def read_text_table(path: Path, only_coordinates_are_numbers: bool = False) -> TextTable:
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(iter(lambda: file.readline(MAX_LINE), ""), SAMPLE_LINES))
    first, separator, header = _with_header(lines) or _without_header(lines)
    sample = [_cells(line, separator) for line in lines[first:]]
    width = max(len(sample[0]), len(header))
    given = [*(header or "xyz"), *[""] * width][:width]
    names = [name or f"field_{place}" for place, name in enumerate(given, 1)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"its header names the column '{min(repeated)}' twice")
    axes = [find_field(names, axis) for axis in "xyz"]
    cells = (cell for row in sample for cell in row)
    # pandas only warns when it drops the extra cells of a row.
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        rows = pd.read_csv(
            path,
            encoding="utf-8-sig",
            sep=r"\s+" if separator == " " else separator,
            decimal="," if any("," in cell and NUMBER.fullmatch(cell) for cell in cells) else ".",
            names=names,
            index_col=False,
            skiprows=first,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            keep_default_na=False,
            na_values=[""] if only_coordinates_are_numbers else MISSING,
            dtype={
                name: str for name in names if only_coordinates_are_numbers and name not in axes
            },
        )
    rows.index += first + 1
    rows = _without_empty_rows(path, rows, separator)
    # A separator at the end of each line makes a column with neither name nor value.
    empty = [n for n, name in zip(names, given, strict=True) if not name and rows[n].isna().all()]
    for axis in axes:
        rows[axis] = _numbers(rows[axis])
    return TextTable(rows.drop(columns=empty), bool(header), lines[:first])


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line.rstrip("\r\n")
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in row]


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _with_header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Return the first row's place, the separator and the header, if a line names x, y and z."""
    for number, line in enumerate(lines):
        for separator in ("\t", ";", "|", ",", " "):
            names = _cells(line.lstrip("/# "), separator)
            if not all(find_field(names, axis) for axis in "xyz"):
                continue
            for first in range(number + 1, len(lines)):
                cells = _cells(lines[first], separator)
                if all(find_field(cells, axis) for axis in "xyz"):
                    break  # That line was a title.
                # Empty rows, comments, a count of points and a row of units come before the rows.
                filled = [cell for cell in cells if cell and not UNIT.fullmatch(cell)]
                if len(filled) < 2 or COMMENT.match(lines[first]):
                    continue
                if separator == " " and len(cells) < len(names):
                    break  # A title that only mentions x, y and z.
                return first, separator, names
    return None


def _without_header(lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            cells = _cells(line, separator)
            if _count_numbers(cells[:3]) < 3:
                continue
            above = _cells(lines[number - 1], separator) if number else []
            like_a_row = all(above[:3]) if separator != " " else _count_numbers(above[:3]) == 2
            if len(above) == len(cells) and like_a_row:
                raise ValueError(f"line {number} is neither numbers nor a header with x, y and z")
            return number, separator, []
    raise ValueError(f"it has no row with the numbers x, y and z in its first {SAMPLE_LINES} lines")


def _without_empty_rows(path: Path, rows: pd.DataFrame, separator: str) -> pd.DataFrame:
    """Drop blank lines and comments, keep rows of NaN, and refuse rows that stop short."""
    full_width = int(rows.notna().any().to_numpy().nonzero()[0].max(initial=0)) + 1
    doubtful = set(rows.index[rows.iloc[:, full_width - 1].isna()])
    dropped = []
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file if doubtful else (), 1):
            if number not in doubtful:
                continue
            cells = _cells(line, separator)
            next_scan = path.suffix.lower() == ".pts" and len(cells) == 1 and cells[0].isdigit()
            if not any(cells) or next_scan or COMMENT.match(line):
                dropped.append(number)
            elif len(cells) < full_width:
                raise ValueError(
                    f"line {number} has {len(cells)} of {full_width} values, so the file is "
                    "truncated or the line is not a point"
                )
    return rows.drop(index=dropped)


def _numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce")
    if len(bad := column[numbers.isna() & column.notna()]):
        # One bad cell leaves a whole column of decimal commas as text.
        worst = next((n for n, cell in bad.items() if not NUMBER.fullmatch(cell)), bad.index[0])
        raise ValueError(f"line {worst} has {bad[worst]!r} for {column.name}, which is no number")
    return numbers.astype(float)
