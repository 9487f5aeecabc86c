"""The few-shot stages on generated furniture: some with part labels, and some with trees."""

from pathlib import Path
from typing import Any

from stages.artifacts.locate import RUNS
from stages.artifacts.workdir import Workdir
from stages.config.layers import Layer, Request
from stages.datasets.demo_shapes import write_labelled_shapes, write_shapes_with_trees
from stages.few_shot.budget import Budget
from stages.few_shot_evaluate import few_shot_evaluate
from stages.few_shot_pretrain import few_shot_pretrain
from stages.preprocess import DEMO_FOLDER, preprocess

WORKDIR = RUNS / "demo-shapes"
REPOSITORY = "repository"
BUDGETS = (Budget("shots", 1), Budget("shots", 4))
REPEATS = 2


def prepare(path: Path) -> Path:
    """Generate the shapes, preprocess those with trees, and return the others' dataset file."""
    trees = write_shapes_with_trees(path / DEMO_FOLDER / "trees")
    request = Request(overrides={"dataset": "partnet", "source": str(trees)})
    preprocess(Workdir(path / REPOSITORY, request))
    return write_labelled_shapes(path / DEMO_FOLDER / "labelled")


def settings(path: Path) -> Layer:
    return {
        "embedding": {"voxels": 300},
        "pretrain": {"steps": 400, "repository": str(path / REPOSITORY)},
        "finetune": {"steps": 80},
    }


def few_shot_demo(workdir: Workdir, force: bool = False) -> dict[str, Any]:
    preprocess(workdir, force)
    few_shot_pretrain(workdir, force)
    return few_shot_evaluate(workdir, BUDGETS, repeats=REPEATS, force=force)
