"""Finding the workdir that a command means when it names none."""

from pathlib import Path

from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.stage import STAGES
from stages.artifacts.workdir import SETTINGS_FILE, Workdir
from stages.config.layers import dataset_key, read_table
from stages.runtime.errors import InputError

RUNS = Path("runs")


def default_workdir(dataset: str | None, stage: str | None, split: str | None = None) -> Path:
    """Return `runs/<dataset>`, or else the only run that has the stage's inputs and the split."""
    if dataset:
        return RUNS / read_table(dataset_key(str(dataset))).name
    runs = sorted(file.parent for file in RUNS.glob(f"*/{SETTINGS_FILE}"))
    if not runs:
        raise InputError(f"There is no run under {RUNS}/. Give --dataset or --workdir.")
    # A lone run is the one meant, and its own error says what it lacks.
    suitable = runs if len(runs) == 1 else [run for run in runs if _suits(run, stage, split)]
    if len(suitable) == 1:
        return suitable[0]
    choices = ", ".join(map(str, suitable or runs))
    if suitable:
        raise InputError(f"Several runs would do: {choices}. Choose one with --workdir.")
    needs = f"the inputs of {stage}" if stage else "settings that can be read"
    needs += f" and a split '{split}'" if split else ""
    raise InputError(f"None of {choices} has {needs}. Choose one with --workdir.")


def _suits(run: Path, stage: str | None, split: str | None) -> bool:
    try:
        workdir = Workdir(run)
        stage = workdir.stages[-1] if stage == "export" else stage
        if stage and stage not in workdir.stages:
            return False
        homes = [run, *workdir.lenders]
        return all(
            any((home / STAGES[earlier].folder).is_dir() for home in homes)
            for earlier in (STAGES[stage].inputs if stage else ())
        ) and (split is None or split.lower() in _splits(workdir))
    except InputError:
        return False


def _splits(workdir: Workdir) -> dict[str, list[str]]:
    if not workdir.settings.table.has_shapes:
        return SceneIndex.of(workdir).splits
    from stages.artifacts.shape_index import ShapeIndex  # It would slow every `status` down.

    return ShapeIndex.of(workdir).splits
