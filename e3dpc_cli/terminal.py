"""Results on stdout, everything else on stderr. Users' text is never read as markup."""

import io
import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

LOG_WIDTH = 200


def _harmless(text: str) -> str:
    """Return text with its control characters spelt out, so that it cannot steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], text)


def escape_unencodable() -> None:
    """Have stdout spell out the characters that its encoding lacks, as stderr does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + _harmless(record.getMessage()), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    print(f"Error: {_harmless(message)}", file=sys.stderr)


def say(message: str) -> None:
    print(_harmless(message))


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1
) -> None:
    """Print a table on stdout.

    The first `text_columns` are set to the left, and the rest, as numbers, to the right.
    """
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for place, title in enumerate(header):
        side: Literal["left", "right"] = "left" if place < text_columns else "right"
        table.add_column(Text(_harmless(title)), justify=side, overflow="fold")
    for row in rows:
        table.add_row(*(Text(_harmless(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else LOG_WIDTH).print(table)
