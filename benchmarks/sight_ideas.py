"""What each part of `--vision` is worth: the held-out split's scores with that part turned off.

Each workdir is a finished run under `--vision`, and gets a column of seen mIoU and HmIoU. Its
classifier stays as it is, so the naming of the pool is not among the parts.

Usage: python benchmarks/sight_ideas.py WORKDIR...
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest import mock

from measure import print_table

from stages.artifacts.checkpoints import load_knowledge
from stages.artifacts.models import workdir_model
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene, training_split
from stages.artifacts.workdir import Workdir
from stages.metrics.tally import Tally
from stages.metrics.wording import percent
from stages.runtime.device import pick_device
from stages.zero_shot import sight_fusion

IDEAS = {
    "Everything": {"SPILL": sight_fusion.SPILL},
    "No odds from sight itself": {"SIGHT_PRIOR": 0},
    "No odds from other evidence": {"KEPT_SHARE": 1e-9},
    "No novelty": {"NOVELTY_SLOPE": 0},
    "Described classes must be novel": {"FAMILIAR": 0},
    "No place or size of parts": {"PART_POWER": 0},
    "No `resembles`": {"LIKENESS_POWER": 0},
    "No allowance for spill": {"SPILL": 0},
    "No least size of objects": {"LEAST_OBJECT_FIT": 1, "SPECK_VOXELS": defaultdict(int)},
    "No help for seen classes": {"SEEN_POWER": 0, "WEAK_SEEN_PRIOR": 0},
}


def scorer(workdir: Workdir) -> Callable[[dict[str, object]], str]:
    """Look at all tiles once, and return a function that scores them under other constants."""
    model, index = workdir_model(workdir, pick_device("auto")), SceneIndex.of(workdir)
    clouds = (read_scene(workdir, name) for name in index.scenes(index.usual_split))
    tiles = [
        (cloud.labels(workdir.settings.classes)[tile.rows], tile.voxel_of_row, prepared)
        for cloud in clouds
        for tile, prepared, _ in model.prepared_tiles(cloud, lambda *own: own)
    ]
    inputs = (training_split(workdir), model.backbone.spec)
    reference = list(sight_fusion.reference_looks(*inputs, model.sight.viewer))

    def score(constants: dict[str, object]) -> str:
        tally = Tally(model.card.names, model.card.seen_count)
        with mock.patch.multiple(sight_fusion, **constants):
            fusion = sight_fusion.SightFusion.fit(
                reference,
                workdir.settings.prompts,
                load_knowledge(workdir),
                model.sight.viewer.model,
            )
            changed = replace(model, sight=replace(model.sight, fusion=fusion))
            for truth, voxels, prepared in tiles:
                tally.add(truth, changed.decide(prepared)[voxels])
        return " / ".join(percent(tally.metrics()[key]) for key in ("seen_miou", "hmiou"))

    return score


if __name__ == "__main__":
    columns = [list(map(scorer(Workdir(path)), IDEAS.values())) for path in sys.argv[1:]]
    print_table(
        ["", *(Path(path).name for path in sys.argv[1:])], zip(IDEAS, *columns, strict=True)
    )
