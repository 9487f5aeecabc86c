"""The scores of `predict --classes`, with no model, on the labelled scenes of a dataset.

The classes are those of the dataset's table. The workdir needs only `preprocess`. With `--ideas`,
each part is also turned off in turn.

Usage: python benchmarks/sight.py [--ideas] WORKDIR SPLIT...
"""

import sys
from unittest import mock

from measure import print_table

from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene
from stages.artifacts.workdir import Workdir
from stages.config.sections import DEFAULT_VISION_MODEL
from stages.metrics.tally import Tally
from stages.metrics.wording import percent
from stages.model.sight_model import SightModel
from stages.runtime.device import pick_device
from stages.vision.siglip import VisionModel
from stages.vision.viewer import Viewer

IDEAS = {
    "No place or size of parts": ("evidence.sight.LEAST_PART_FIT", 1e3),
    "No least size of objects": ("evidence.sight.LEAST_OBJECT_FIT", 1),
    "No prior for floor, wall and ceiling": ("evidence.sight.EVERYWHERE_LOGIT", 0),
    "Rare classes of the library as likely as yours": ("evidence.sight.RARE_LOGIT", 0),
    "No cutting of walls by tint": ("geometry.partition.TINT_WEIGHT", 0),
    "The tile's mean look is kept": ("vision.looking.COMMON_SHARE", 0),
    "No shade at edges": ("vision.rendering.EDGE_SHADE", 0),
}


def main(has_ideas: bool, path: str, *splits: str) -> None:
    workdir = Workdir(path)
    classes, index = workdir.settings.classes, SceneIndex.of(workdir)
    model = SightModel.of(classes, Viewer(VisionModel(DEFAULT_VISION_MODEL, pick_device("auto"))))

    def score() -> list[str]:
        tally = Tally(model.card.names, 0)
        for name in [name for split in splits for name in index.scenes(split)]:
            cloud = read_scene(workdir, name)
            tally.add(cloud.labels(classes), model.predict(cloud).points)
        metrics = tally.metrics()
        each = (f"{name} {percent(iou)}" for name, iou in metrics["iou"].items() if iou is not None)
        return [percent(metrics["miou"]), ", ".join(each)]

    rows = [["Everything", *score()]]
    for idea, (constant, value) in IDEAS.items() if has_ideas else ():
        with mock.patch(f"stages.{constant}", value):
            rows.append([idea, *score()])
    print_table(["", "mIoU", "IoU"], rows)


if __name__ == "__main__":
    main("--ideas" in sys.argv, *(word for word in sys.argv[1:] if word != "--ideas"))
