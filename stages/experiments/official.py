"""Whether a run is on a benchmark's official split, and so comparable with the paper."""

from stages.artifacts.scene_index import SceneIndex
from stages.config.settings import Settings

# The split that the paper scores, its scenes, and the training scenes.
OFFICIAL = {
    "s3dis": ("area1", 44, 228),
    "scannet": ("val", 312, 1201),
    "semantickitti": ("val", 4071, 19130),
}


def official_benchmark(settings: Settings, index: SceneIndex) -> str | None:
    usual_unseen = [entry for entry in settings.table.classes if entry.unseen]
    if settings.splits or settings.unseen_classes != usual_unseen:
        return None
    split = index.usual_split
    found = (split, len(index.scenes(split)), len(index.scenes("train")))
    return settings.dataset if OFFICIAL.get(settings.dataset) == found else None
