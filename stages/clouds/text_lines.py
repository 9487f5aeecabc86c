"""Reading delimited text in blocks, in which each row is one line."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

NUMBER = re.compile(r"[+-]?((\d+[.,]\d+|\d+\.?|\.\d+)(e[+-]?\d+)?|nan|inf)", re.IGNORECASE)
BLOCK = 2**23
MAX_LINE = 2**16
MAX_LINES_IN_CELL = 100

# A quote opens a cell only at its start. Elsewhere, as in `12" pipe`, it is a character.
_UP_TO_OPEN_QUOTE = re.compile(r'(?:[^"]++|(?<=[^\t;|, \n])"|"(?:[^"\n]++|"")*+")*+')
_QUOTED_CELL = re.compile(r'("(?:[^"]++|"")*+")(?![^\t;|, \n])(.*)')


def text_blocks(path: Path) -> Iterator[str]:
    """Yield a file's text in blocks of whole lines. Every line keeps its number."""
    with path.open(encoding="utf-8-sig") as file:
        while block := file.read(BLOCK):
            block += (end := file.readline(MAX_LINE))
            if len(end) == MAX_LINE:
                raise ValueError(f"it has a line of over {MAX_LINE:,} characters")
            if '"' in block:
                quotes = block.count('"')
                for _ in range(MAX_LINES_IN_CELL):  # Do not cut a cell of several lines in two.
                    if quotes % 2:
                        block += (line := file.readline(MAX_LINE))
                        quotes += line.count('"')
                block = _quotes_closed(block)
            yield block


def cells_of(line: str, separator: str) -> list[str]:
    """Return the cells of a line. A space as the separator stands for any run of blanks."""
    line = " ".join(line.split()) if separator == " " else line
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in row]


def count_numbers(cells: Sequence[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _quotes_closed(text: str) -> str:
    """Return text in which no quote runs past the end of its line.

    A spreadsheet's cell of several lines becomes one line. A quote that is never closed, or that
    would swallow coordinates, is a stray one, and becomes a character of its cell.
    """
    parts, start = [], 0
    while (plain := _UP_TO_OPEN_QUOTE.match(text, start)) and plain.end() < len(text):
        parts.append(plain[0])
        cell = _QUOTED_CELL.match(text, plain.end())
        lines = cell[1][1:-1].split("\n") if cell else []
        if cell and all(count_numbers(re.split(r"[\t;|, ]", line)) < 3 for line in lines):
            parts += [cell[1].replace("\n", " "), cell[2], "\n" * (len(lines) - 1)]
            start = cell.end()
        else:
            parts.append('""""')
            start = plain.end() + 1
    return "".join([*parts, text[start:]])
