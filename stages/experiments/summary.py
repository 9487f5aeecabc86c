"""A table's results over seeds, as CSV, Markdown and LaTeX."""

import csv
import io
import re
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stages.experiments.tables import Table
from stages.metrics.per_class import as_spreadsheet_text
from stages.metrics.wording import HEADLINES, NOT_THE_PAPERS_TASK, counted, knowledge, percent
from stages.storage.files import write_bytes

Spread = tuple[float | None, float | None]
"""The mean and the sample deviation. One seed has no deviation, and an absent class neither."""

LATEX_SYMBOLS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "±": r"$\pm$",
    "η": r"$\eta$",
    "–": "--",
} | {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}


@dataclass(frozen=True)
class Line:
    name: str
    setting: str
    figures: dict[str, Spread]
    published: str
    folders: list[str]


@dataclass(frozen=True)
class Summary:
    caption: str
    columns: dict[str, str]
    """Key to title."""
    lines: list[Line]

    @property
    def has_published(self) -> bool:
        return any(line.published for line in self.lines)

    @property
    def header(self) -> list[str]:
        return ["", *self.columns.values(), *["Published"] * self.has_published]

    @property
    def rows(self) -> list[list[str]]:
        return [
            [line.name, *map(_shown, line.figures.values()), *[line.published] * self.has_published]
            for line in self.lines
        ]

    def write(self, stem: Path) -> list[Path]:
        texts = {".csv": self._csv(), ".md": self._markdown(), ".tex": self._latex()}
        for suffix, text in texts.items():
            write_bytes(stem.with_suffix(suffix), text.encode())
        return [stem.with_suffix(suffix) for suffix in texts]

    def _csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        keys = [
            f"{as_spreadsheet_text(key)}_{part}" for key in self.columns for part in ("mean", "std")
        ]
        writer.writerow(["row", "setting", "seeds", *keys, *["published"] * self.has_published])
        for line in self.lines:
            numbers = [number for spread in line.figures.values() for number in spread]
            published = [line.published] * self.has_published
            writer.writerow([line.name, line.setting, len(line.folders), *numbers, *published])
        return text.getvalue()

    def _markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"([\\|<*`\[])", r"\\\1", text)

        table = [self.header, ["---"] * len(self.header), *self.rows]
        lines = [f"| {' | '.join(map(escaped, cells))} |\n" for cells in table]
        return f"{escaped(self.caption)}\n\n{''.join(lines)}"

    def _latex(self) -> str:
        def escaped(text: str) -> str:
            return "".join(LATEX_SYMBOLS.get(letter, letter) for letter in text)

        header, *rows = (
            " & ".join(map(escaped, cells)) + r" \\" for cells in [self.header, *self.rows]
        )
        lines = [
            r"\begin{table}",
            rf"\caption{{{escaped(self.caption)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            *(r"\hline", header, r"\hline", *rows, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def summarise(
    table: Table, results: list[dict[str, dict[str, Any]]], encoder: str, official: str | None
) -> Summary:
    """Return a table's means and deviations over the seeds.

    `results` has, for each row, each seed's folder and metrics. Published figures are shown only if
    the runs were on the `official` split of that benchmark.
    """
    first = next(iter(results[-1].values()))
    columns = {name: name for name in first["iou"]} if table.per_class else dict(HEADLINES)
    columns |= {"f1": "F1"} if table.f1 else {}
    lines = []
    for row, runs in zip(table.all_rows, results, strict=True):
        scores = [metrics["iou"] if table.per_class else metrics for metrics in runs.values()]
        figures = {key: _spread([score[key] for score in scores]) for key in columns}
        published = [] if table.per_class else row.published.get(official or "", [])
        setting = knowledge(next(iter(runs.values())))
        lines.append(Line(row.name, setting, figures, " / ".join(map(str, published)), list(runs)))

    seeds = ", ".join(str(metrics["seed"]) for metrics in results[-1].values())
    caption = f"{table.title}. {first['dataset']}, {first['split']}"
    caption += f" ({counted(first['scenes'], 'scene')}), {encoder} encoder"
    caption += f", setting {first['setting']}" if table.method else ""
    caption += f"; percent, {'mean ± deviation over seeds' if ',' in seeds else 'seed'} {seeds}."
    if first["scenes_shared_with_train"]:
        caption += " NOT A HELD-OUT SCORE: the split has training scenes."
    caption += f" {NOT_THE_PAPERS_TASK}" if first.get("vision") else ""
    if any(line.published for line in lines):
        caption += " Published: seen / unseen / HmIoU, or HmIoU alone."
    return Summary(caption, columns, lines)


def _spread(values: list[float | None]) -> Spread:
    present = [value for value in values if value is not None]
    mean = statistics.mean(present) if present else None
    return mean, statistics.stdev(present) if len(present) > 1 else None


def _shown(spread: Spread) -> str:
    mean, deviation = spread
    return percent(mean) + ("" if deviation is None else f" ± {percent(deviation)}")
