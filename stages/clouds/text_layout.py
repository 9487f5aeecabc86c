"""What the first lines of delimited text say: its separator, its header and its units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stages.clouds.columns import Columns, UnnamedColumnsError, example_names, numbered
from stages.clouds.fields import SPELLINGS, axis_units, find_field, plain
from stages.clouds.stated_units import StatedMetres, stated_metres, unit_length
from stages.clouds.text_lines import MAX_LINE, NUMBER, cells_of, count_numbers

SAMPLE_LINES = 200
COMMENT = re.compile(r"^[ \t]*(?://|#(?!N/A|[A-Z/0]+[!?])).*", re.MULTILINE)
"""A spreadsheet's #N/A or #REF! starts a row, not a comment."""
SURVEY_WORDS = {"e": "x", "east": "x", "n": "y", "north": "y", "h": "z", "elev": "z"}
HEADER_WORDS = {
    *(word for spellings in SPELLINGS.values() for word in spellings if word != "i"),
    *SURVEY_WORDS,
    *("id", "alt", "lat", "lon", "latitude", "longitude"),
}
"""These tell a header that is separated by spaces from a title of as many words."""


@dataclass(frozen=True)
class TextLayout:
    preamble: list[str]
    """The lines above the first row."""
    separator: str
    decimal: str
    names: list[str]
    is_named: bool
    """Whether a header or the user gave the names. If not, they are x, y, z, field_4, field_5..."""
    axes: list[int]
    """The places of x, y and z."""
    spare: int
    """How many empty cells may follow a row's last column."""
    stated_metres: StatedMetres | None


def is_comment(line: str, separator: str, axes: list[int]) -> bool:
    """Return whether a line is a comment, and not a row whose path or id starts like one."""
    if not COMMENT.match(line):
        return False
    return 0 in axes or count_numbers(_at(cells_of(line, separator), axes)) < 2


def find_layout(path: Path, text: str, columns: Columns) -> TextLayout:
    """Return the layout of a file that starts with `text`."""
    lines = [line[:MAX_LINE] for line in text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES]]
    first, separator, header = _with_header(lines) or _without_header(path, lines, columns)
    axes = _axes(columns.names or header or "xyz")
    rows = [line for line in lines[first:] if not is_comment(line, separator, axes)]
    sample = [cells for line in rows if any(cells := cells_of(line, separator))]
    # A separator at the end of each line makes no column.
    width = max(map(_filled_width, sample if header else sample[:1]), default=0)
    header = header[: max(width, _filled_width(header))]
    if separator == "," and not columns.names:
        _refuse_split_numbers(path, sample, len(header))
    if header and width == len(header) + 1 and _has_row_names(rows, sample):
        header = ["", *header]
    if columns.names:
        allowed = range(width, max([width, len(header), *map(len, sample[:1])]) + 1)
        names = columns.fitted(path, next((n for n in columns.widths if n in allowed), width))
    elif header and _filled_width(sample[0]) > len(header):
        raise UnnamedColumnsError(
            path,
            f"its header has {len(header)} names, but its rows have {width} values, so the first "
            "or the last has no name",
            example_names("xyz", width),
        )
    else:
        # A column of notes may be empty in the first rows.
        blanks = [""] * max(width, len(sample[0]))
        names = numbered(header or ["x", "y", "z", *blanks[3:]])
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"its header names the column '{min(repeated)}' twice")

    axes = _axes(names)
    units = [axis_units(names), axis_units(header)]
    for line in lines[:first]:
        if _is_unit_row(cells := _at(_header_cells(line, separator, False), axes)):
            units.append([unit_length(cell) for cell in cells])
    # Free text may hold a comma beside coordinates that have decimal points.
    has_points = any("." in cell for cells in sample for cell in _at(cells, axes))
    has_commas = any("," in cell and NUMBER.fullmatch(cell) for cells in sample for cell in cells)
    return TextLayout(
        lines[:first],
        separator,
        "," if has_commas and not has_points else ".",
        names,
        bool(header or columns.names),
        axes,
        max(0, *(len(cells_of(line, separator)) - len(names) for line in rows)),
        stated_metres(units, lines[:first]),
    )


def _axes(names: Sequence[str]) -> list[int]:
    return [names.index(find_field(names, axis) or axis) for axis in "xyz"]


def _at(cells: list[str], places: list[int]) -> list[str]:
    return [cells[place] if place < len(cells) else "" for place in places]


def _filled_width(cells: list[str]) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


def _header_cells(line: str, separator: str, join_units: bool = True) -> list[str]:
    line = line.lstrip("/# ")
    if separator == " " and '"' not in line:
        # A unit in brackets is one word, and in `X [ft]` it is part of the name before it.
        line = re.sub(r"[\[(][^\[\]()]*[\])]", lambda unit: unit[0].replace(" ", "_"), line)
        line = re.sub(r"\s+(?=[\[(])", "_", line) if join_units else line
    return cells_of(line, separator)


def _is_unit_row(cells: list[str]) -> bool:
    """Return whether the cells under x, y and z are units, or dashes that stand for none."""
    return any(cells) and all(unit_length(cell) or not plain(cell) for cell in cells)


def _with_header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Return the first row's place, the separator and the header, if a line names x, y and z."""
    for number, line in enumerate(lines):
        for separator in ("\t", ";", "|", ",", " "):
            names = _header_cells(line, separator)
            if len(names) < 3 or count_numbers(names) == len(names) or not _names_axes(names):
                continue
            axes = _axes(names)
            for first in range(number + 1, len(lines)):
                cells = cells_of(lines[first], separator)
                if _names_axes(_header_cells(lines[first], separator)):
                    break  # That line was a title.
                # Empty rows, comments, a count of points and a row of units come before the rows.
                units = _at(_header_cells(lines[first], separator, False), axes)
                if sum(map(bool, cells)) < 2 or _is_unit_row(units):
                    continue
                if is_comment(lines[first], separator, axes):
                    continue
                if separator == " " and len(cells) < len(names):
                    break  # A title that only mentions x, y and z.
                return first, separator, names
    return None


def _names_axes(cells: list[str]) -> bool:
    return all(find_field(cells, axis) for axis in "xyz")


def _without_header(path: Path, lines: list[str], columns: Columns) -> tuple[int, str, list[str]]:
    axes = _axes(columns.names or "xyz")
    for number, line in enumerate(lines):
        # Spaces go before commas: in `1,5 2,5 3,5` the commas are decimal points.
        for separator in ("\t", ";", "|", " ", ","):
            cells = cells_of(line, separator)
            # Too many names are refused later, with the count.
            places = axes if max(axes) < len(cells) else [0, 1, 2]
            if count_numbers(_at(cells, places)) < 3 or (separator == " " and "," in cells):
                continue
            if separator == " " and cells[0].endswith(","):
                continue  # The separator is a comma and a space.
            _refuse_skipped_row(path, lines[:number], separator, len(cells), columns)
            return number, separator, []
    x, y, z = (place + 1 for place in axes)
    raise UnnamedColumnsError(
        path,
        f"its first {SAMPLE_LINES} lines have no header with x, y and z above a row, and no row "
        f"with numbers in columns {x}, {y} and {z}",
        ["id", *"xyz"],
    )


def _refuse_skipped_row(
    path: Path, above: list[str], separator: str, width: int, columns: Columns
) -> None:
    """Refuse a damaged row, or an unfamiliar header, that would be skipped as a title."""
    for number, line in reversed(list(enumerate(above, 1))):
        cells = _header_cells(line, separator)
        numbers = count_numbers(cells)
        if len(cells) != width or all(map(unit_length, _at(cells, [0, 1]))):
            continue
        is_header = not numbers and any(
            plain(re.split(r"[\[(]", cell)[0]) in HEADER_WORDS for cell in cells
        )
        if not COMMENT.match(line):
            is_header |= separator != " " and all(cells[:3]) and number == len(above)
        is_row = numbers >= 2 and number == len(above) and not COMMENT.match(line)
        if is_row or (is_header and not columns.names):
            cause = f"line {number} is neither numbers nor a header with x, y and z"
            if is_row:
                raise ValueError(cause)
            raise UnnamedColumnsError(path, cause, _suggested_names(cells))


def _suggested_names(header: list[str]) -> list[str]:
    names = [SURVEY_WORDS.get(plain(cell), plain(cell) or "_") for cell in header]
    return names if _names_axes(names) else example_names("xyz", len(header))


def _has_row_names(lines: list[str], sample: list[list[str]]) -> bool:
    """Return whether rows start with a name or a number that has no heading, as R writes them."""
    firsts = [cells[0] for cells in sample]
    only_first_is_quoted = re.compile(r'"[^"]*".[^"]')
    return (
        all(only_first_is_quoted.match(line) for line in lines if line.strip())
        or not count_numbers(firsts)
        or (len(firsts) > 1 and firsts == [str(n) for n in range(1, len(firsts) + 1)])
    )


def _refuse_split_numbers(path: Path, sample: list[list[str]], named: int) -> None:
    """Refuse text in which the comma is both the separator and the decimal mark."""
    cells = [cell for row in sample for cell in row]
    if any(NUMBER.fullmatch(cell) and not cell.lstrip("+-").isdecimal() for cell in cells):
        return
    fractions = (cell for row in sample if len(row) >= 6 for cell in row[1:6:2])
    width = max(map(_filled_width, sample))
    if width >= named + 3 if named else any(re.fullmatch(r"0\d+", cell) for cell in fractions):
        raise UnnamedColumnsError(
            path,
            f"in {','.join(sample[0])[:80]} the comma seems to be both the separator and the "
            "decimal mark. If it is, save the file with semicolons",
            example_names("xyz", width),
        )
