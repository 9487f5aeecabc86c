"""Random clicks on the training scans, to measure what teaching is worth."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene
from stages.artifacts.workdir import Workdir
from stages.model.teaching import Clicks
from stages.runtime.progress import log


def simulated_clicks(workdir: Workdir, per_class: int) -> Iterator[Clicks]:
    """Points of each unseen class, drawn evenly from all of its training points."""
    rng = np.random.default_rng([workdir.settings.seed, per_class])
    index = SceneIndex.of(workdir)
    scenes = index.scenes("train")
    wanted = defaultdict(list)
    for entry in workdir.settings.unseen_classes:
        counts = np.array([sum(index.counts[s].get(str(i), 0) for i in entry.ids) for s in scenes])
        if not counts.any():
            log.warning("No training scan has '%s', so it gets no clicks.", entry.name)
            continue
        for number in rng.choice(len(scenes), per_class, p=counts / counts.sum()):
            wanted[scenes[number]].append(entry)
    for scene, entries in wanted.items():
        cloud = read_scene(workdir, scene)
        rows = [rng.choice(np.flatnonzero(np.isin(np.asarray(cloud.ids), e.ids))) for e in entries]
        yield Clicks(cloud, np.array(rows), [entry.name for entry in entries])
