"""What an unfinished job has completed, as lines of JSON. Each process appends to its own file."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Journal:
    folder: Path
    writer: str

    def append(self, record: dict[str, Any]) -> None:
        with (self.folder / f"{self.writer}.journal").open("a") as file:
            # A kill can cut a line short, so each record starts a new one.
            file.write("\n" + json.dumps(record))

    def records(self) -> Iterator[dict[str, Any]]:
        """Yield the records of every writer."""
        for path in sorted(self.folder.glob("*.journal")):
            with path.open() as file:
                for line in file:
                    with suppress(ValueError):
                        yield json.loads(line)
