"""The named tables of `reproduce`."""

from itertools import product
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

from stages.config.layers import Request, merge, parse_assignments, preset_layer
from stages.config.settings import Settings
from stages.config.strict import Strict
from stages.runtime.errors import unknown

PAPER_EPOCHS = 30


class Row(Strict):
    name: str
    set: dict[str, Any] = Field(default_factory=dict)
    clicks: int = 0
    epochs: int = PAPER_EPOCHS
    published: dict[str, list[float]] = Field(default_factory=dict)

    def overrides(self, base: Settings) -> dict[str, Any]:
        if self.epochs == PAPER_EPOCHS:
            return self.set
        steps = {"decoder": base.decoder.steps, "classifier": base.classifier.steps}
        shorter = {k: {"steps": max(n * self.epochs // PAPER_EPOCHS, 1)} for k, n in steps.items()}
        return merge(self.set, shorter)


class Table(Strict):
    title: str
    method: str | None = None
    per_class: bool = False
    f1: bool = False
    rows: tuple[Row, ...] = ()
    grid: dict[str, list[float]] = Field(default_factory=dict)
    grid_set: dict[str, Any] = Field(default_factory=dict)

    def request(self, row: Row, base: Settings, seed: int) -> Request:
        """Return the settings of one row.

        The table's method wins over the workdir's settings, or the rows' names would lie.
        """
        method = preset_layer(self.method, base.dataset) if self.method else {}
        return Request(overrides=merge(method, row.overrides(base)) | {"seed": seed})

    @property
    def all_rows(self) -> list[Row]:
        """The grid's rows, then the listed ones."""
        rows = []
        for values in product(*self.grid.values()) if self.grid else ():
            assignments = [f"{key}={value:g}" for key, value in zip(self.grid, values, strict=True)]
            name = ", ".join(text.partition(".")[2] for text in assignments)
            rows.append(Row(name=name, set=merge(self.grid_set, parse_assignments(assignments))))
        return [*rows, *self.rows]


def read_table(name: str) -> Table:
    tables = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    if name not in tables:
        raise unknown("table", name, tables)
    return Table.parse(tables[name], name)
