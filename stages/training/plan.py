"""What the encoder's training takes from the data where the settings leave it open."""

from dataclasses import dataclass, replace

import numpy as np

from stages.config.sections import EncoderSettings
from stages.encoders.catalog import ENCODERS, input_spec
from stages.geometry.grid import group_by_cell
from stages.geometry.input_spec import infer_input_spec
from stages.geometry.voxels import InputSpec
from stages.runtime.errors import InputError
from stages.training.scenes import TrainingSplit
from stages.training.variants import reach_of

SURVEYED_SCENES = 9
LEAST_STEPS, MOST_STEPS, SMALL_DATASET = 1500, 30_000, 1_000_000
CONTINUED_SHARE = 0.2
VARIATION = (0.25, 0.75)
VARIANT_VOXELS, VARIANT_USES = 16_000, 6
"""A variant has about this many voxels, and training draws each of them about this often."""
MOST_VARIANTS = 1500


@dataclass(frozen=True)
class TrainingPlan:
    options: EncoderSettings
    """With its `steps` and `variation` decided."""
    spec: InputSpec

    @classmethod
    def of(
        cls, split: TrainingSplit, options: EncoderSettings, given: InputSpec | None = None
    ) -> "TrainingPlan":
        """Plan a training from nothing, or from a model with the `given` inputs."""
        numbers = split.seen_scene_numbers(SURVEYED_SCENES)
        voxel_size, channels = _inputs(split, numbers)
        if given:
            # Only the pyramid can take other channels than it was trained with.
            given = replace(given, channels=channels) if options.name == "pyramid" else given
            voxel_size = given.voxel_size
        variation = options.variation
        if variation is None:
            variation = round(float(np.interp(reach_of(voxel_size), [0, 1], VARIATION)), 2)
        variation *= ENCODERS[options.name].sees_whole_tiles
        relief = variation > 0 and reach_of(voxel_size) > 0
        steps: float | None = options.steps
        if steps is None:
            growth = max(_voxel_count(split, numbers, voxel_size) / SMALL_DATASET, 1) ** 0.5
            steps = min(LEAST_STEPS * growth, MOST_STEPS) * (CONTINUED_SHARE if given else 1)
        options = options.model_copy(update={"steps": round(steps), "variation": variation})
        return cls(options, given or input_spec(options, voxel_size, channels, relief))

    @property
    def steps(self) -> int:
        return self.options.steps or 0

    @property
    def variation(self) -> float:
        return self.options.variation or 0

    @property
    def variants(self) -> int:
        """How many variants to make of all scenes together."""
        drawn = self.variation * self.steps * self.options.points_per_step
        return min(round(drawn / VARIANT_USES / VARIANT_VOXELS), MOST_VARIANTS)


def _inputs(split: TrainingSplit, numbers: list[int]) -> tuple[float, tuple[str, ...]]:
    """Return the voxel size and the channels."""
    options, table = split.settings.encoder, split.settings.table
    found = infer_input_spec(scene.cloud for scene in split.seen_scenes(numbers))
    channels = next(c for c in (options.channels, table.channels, found.channels) if c is not None)
    if absent := [name for name in channels if name not in found.channels]:
        raise InputError(f"The training scenes have no {absent[0]}. Take it out of 'channels'.")
    return options.voxel_size or table.voxel_size or found.voxel_size, tuple(channels)


def _voxel_count(split: TrainingSplit, numbers: list[int], voxel_size: float) -> float:
    """Estimate the voxels of all training scenes from those of a few."""
    clouds = (scene.cloud for scene in split.seen_scenes(numbers))
    placed = (cloud.xyz[cloud.finite()] for cloud in clouds)
    counts = [group_by_cell(xyz, voxel_size).max() + 1 for xyz in placed if len(xyz)]
    return sum(counts) / len(numbers) * len(split.seen_scene_numbers(len(split.scenes)))
