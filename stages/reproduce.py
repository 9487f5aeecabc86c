"""Run a table of settings over seeds.

Each artifact lives in a folder named after the settings that it depends on. Rows, tables and the
jobs of an array therefore share whatever they can, and its lock lets only one of them build it.
"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from stages.artifacts.requirements import (
    require_class_vectors,
    require_vision_model,
    require_word_files,
)
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.stage import SCENE_STAGES, STAGES
from stages.artifacts.workdir import Workdir
from stages.config.layers import Request
from stages.config.settings import Settings
from stages.evaluate import evaluate
from stages.experiments.official import official_benchmark
from stages.experiments.summary import Summary, summarise
from stages.experiments.tables import Row, Table, read_table
from stages.preprocess import preprocess
from stages.report.results import read_metrics
from stages.run import run_stage
from stages.runtime.progress import log
from stages.runtime.shard import Shard
from stages.storage.files import digest

FOLDER = "reproduce"


def reproduce(workdir: Workdir, name: str, seeds: Sequence[int]) -> Summary:
    """Run whatever the table still lacks, and write it to `reproduce/<name>.{csv,md,tex}`."""
    table = read_table(name)
    folders = run_share(workdir, name, seeds, Shard())
    results = [
        {str(folders[row.name, seed]): read_metrics(folders[row.name, seed]) for seed in seeds}
        for row in table.all_rows
    ]
    vision = workdir.settings.vision
    official = None if vision else official_benchmark(workdir.settings, SceneIndex.of(workdir))
    summary = summarise(table, results, workdir.settings.encoder.name, official)
    paths = summary.write(workdir.path / FOLDER / (f"{name}-vision" if vision else name))
    log.info("Wrote %s", ", ".join(map(str, paths)))
    return summary


def run_share(
    workdir: Workdir, name: str, seeds: Sequence[int], shard: Shard
) -> dict[tuple[str, int], Path]:
    """Run one job's share. Shares are contiguous by seed, so that few wait for the same encoder."""
    table = read_table(name)
    workdir.require_stage("evaluate")
    require_word_files(workdir)
    require_vision_model(workdir, force=True)
    preprocess(workdir)
    share, folders = shard.of(product(seeds, table.all_rows)), {}
    # Rows differ in what they embed, and a later one must not fail after the first has trained.
    decoders = (_steps(workdir, table, row, seed)["train-decoder"] for seed, row in share)
    for step in {str(step.settings.class_texts): step for step in decoders}.values():
        require_class_vectors(step)
    for seed, row in share:
        log.info("%s: %s, seed %d", table.title, row.name, seed)
        folders[row.name, seed] = _run_row(workdir, table, row, seed)
    return folders


def _run_row(workdir: Workdir, table: Table, row: Row, seed: int) -> Path:
    *training, (_, last) = _steps(workdir, table, row, seed).items()
    for stage, step in training:
        run_stage(step, stage)
    return evaluate(last, clicks=row.clicks)


def _steps(workdir: Workdir, table: Table, row: Row, seed: int) -> dict[str, Workdir]:
    """Return the workdir of each of a row's stages. Each borrows from those before it."""
    step = workdir.variant(workdir.path, table.request(row, workdir, seed))
    defaults = Settings(dataset=workdir.settings.dataset, table=workdir.settings.table)
    key, steps = "", {}
    for stage in SCENE_STAGES[1:]:
        # Leaving defaults out keeps the names when a later release adds a setting.
        usual = STAGES[stage].depends_on(defaults)
        key = digest(
            [
                key,
                {k: v for k, v in STAGES[stage].depends_on(step.settings).items() if v != usual[k]},
            ]
        )
        step = step.variant(workdir.path / FOLDER / "runs" / f"{stage}-{key}", Request())
        steps[stage] = step
    return steps
