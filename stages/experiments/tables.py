"""The named tables of `reproduce`."""

from itertools import product
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

from stages.artifacts.workdir import Workdir
from stages.config.layers import Layer, Request, merge, parse_assignments, preset_layer
from stages.config.sections import Training
from stages.config.settings import Settings
from stages.config.strict import Strict
from stages.runtime.errors import unknown

PAPER_EPOCHS = 30
SCHEDULE = {*Training.model_fields, "batch_size"}


class Row(Strict):
    name: str
    set: dict[str, Any] = Field(default_factory=dict)
    clicks: int = 0
    epochs: int = PAPER_EPOCHS
    published: dict[str, list[float]] = Field(default_factory=dict)

    def overrides(self, base: Settings, method: Layer) -> Layer:
        """Return the row's settings over those of its table's method."""
        layer = merge(method, self.set)
        for name in ("decoder", "classifier") if self.epochs != PAPER_EPOCHS else ():
            steps = layer.get(name, {}).get("steps", getattr(base, name).steps)
            layer = merge(layer, {name: {"steps": max(steps * self.epochs // PAPER_EPOCHS, 1)}})
        return layer


class Table(Strict):
    title: str
    method: str | None = None
    per_class: bool = False
    f1: bool = False
    rows: tuple[Row, ...] = ()
    grid: dict[str, list[float]] = Field(default_factory=dict)
    grid_set: dict[str, Any] = Field(default_factory=dict)

    def request(self, row: Row, workdir: Workdir, seed: int) -> Request:
        """Return the settings of one row.

        The table's method wins over the workdir's settings, or the rows' names would lie. Only
        what the workdir has changed of a schedule stays, and what the user has stated of one.
        """
        base = workdir.settings
        method = preset_layer(self.method, base.dataset) if self.method else {}
        for name in method.keys() & {"decoder", "classifier", "calibration"}:
            changed = getattr(base, name).model_dump(include=SCHEDULE, exclude_defaults=True)
            stated = {k: v for k, v in workdir.chosen.get(name, {}).items() if k in SCHEDULE}
            method[name] = method[name] | changed | stated
        return Request(overrides=row.overrides(base, method) | {"seed": seed})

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
