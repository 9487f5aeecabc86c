"""Random clicks on the training scans, to measure what teaching is worth."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from stages.model.clicked_cloud import Click, ClickedCloud
from stages.runtime.progress import log
from stages.training.scenes import TrainingSplit


def simulated_clicks(split: TrainingSplit, per_class: int) -> Iterator[ClickedCloud]:
    """Yield clicks on each unseen class, drawn evenly from all of its training points."""
    rng, names = np.random.default_rng([split.settings.seed, per_class]), split.names
    wanted = defaultdict(list)
    for entry in split.settings.unseen_classes:
        counts = np.array([sum(split.scenes[n].get(str(i), 0) for i in entry.ids) for n in names])
        if not counts.any():
            log.warning("No training scan has '%s', so it gets no clicks.", entry.name)
            continue
        for number in rng.choice(len(names), per_class, p=counts / counts.sum()):
            wanted[names[number]].append(entry)
    for name, entries in wanted.items():
        cloud, clicks = split.read(name), []
        for entry in entries:
            row = rng.choice(np.flatnonzero(cloud.labels([entry]) == 0))
            clicks.append(Click(tuple(cloud.xyz[row].tolist()), entry.name))
        yield ClickedCloud(cloud, clicks)
