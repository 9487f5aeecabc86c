"""What clicks are worth with no model: random ones, and those that the studio suggests.

The clicks are on the scenes that are scored, and take the true class. Suggestions follow one
random click a class, and a suggested point without a true class is passed over. With `--model`,
the clicks teach that model, and only its unseen classes are clicked at random.

Usage: python benchmarks/clicks.py WORKDIR [--model MODEL] [--draws 3] [--suggest]
"""

import argparse
import logging
from pathlib import Path

import numpy as np
from measure import print_table

from stages.artifacts.models import model_to_teach
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene
from stages.artifacts.workdir import Workdir
from stages.clouds.read_options import ReadOptions
from stages.model.taught_model import TaughtModel
from stages.runtime.device import pick_device
from stages.teaching.learner import Decision
from stages.teaching.suggestion import suggest

RANDOM, SUGGESTED = (1, 5, 10, 20), (5, 10)
Click = tuple[int, int, int]
"""A tile, a piece and a class."""


class Scenes:
    def __init__(self, workdir: Workdir, model: Path | None, step: int = 1) -> None:
        base = model_to_teach(model, ReadOptions(), pick_device("auto"))
        clouds = [read_scene(workdir, n) for n in SceneIndex.of(workdir).scenes("val")[::step]]
        classes = workdir.settings.classes
        self.model = TaughtModel.of(base).suited_to(clouds[0]).knowing(e.name for e in classes)
        labels = np.array([*(self.model.card.label_of(e.name) for e in classes), -1])
        self.tiles, counts, width = [], [], len(self.model.card.names)
        for cloud in clouds:
            truth = labels[cloud.labels(classes)]
            for tile in self.model.prepare(cloud):
                own = truth[tile.rows]
                slots = (tile.piece_of_row * width + own)[own >= 0]
                counts.append(np.bincount(slots, minlength=len(tile.pieces) * width))
                self.tiles.append(tile.pieces)
        self.counts = np.concatenate(counts).reshape(-1, width).astype(float)
        self.starts = np.cumsum([0, *map(len, self.tiles)])
        self.present = np.flatnonzero(self.counts.sum(axis=0))
        self.clicked = [label for label in self.present if label >= self.model.card.seen_count]

    def random(self, count: int, draw: int) -> list[Click]:
        clicks = []
        for label in self.clicked:
            rng, own = np.random.default_rng([draw, label]), self.counts[:, label]
            for row in rng.choice(len(own), count, p=own / own.sum()):
                tile = np.searchsorted(self.starts, row, side="right") - 1
                clicks.append((tile, row - self.starts[tile], label))
        return clicks

    def decide(self, clicks: list[Click]) -> list[Decision]:
        return list(map(self.model.with_clicks(self.tiles, clicks).decide, self.tiles))

    def suggested(self, count: int, draw: int) -> list[Click]:
        clicks = self.random(1, draw)
        covered, decisions = [click[:2] for click in clicks], self.decide(clicks)
        while len(clicks) < count * len(self.clicked):
            covered.append(suggest(self.tiles, decisions, covered))
            own = self.counts[self.starts[covered[-1][0]] + covered[-1][1]]
            if own.any():
                clicks.append((*covered[-1], own.argmax()))
                decisions = self.decide(clicks)
        return clicks

    def ious(self, clicks: list[Click]) -> np.ndarray:
        labels = np.concatenate([own.records["label"] for own in self.decide(clicks)])
        is_given = labels == self.present[:, None]
        confusion = is_given @ self.counts[:, self.present]
        hits = confusion.diagonal()
        return 100 * hits / (self.counts.sum(axis=0)[self.present] + confusion.sum(axis=1) - hits)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--suggest", action="store_true")
    options = parser.parse_args()
    scenes, draws = Scenes(Workdir(options.workdir), options.model), range(options.draws)
    series = {f"{count} random": [scenes.random(count, d) for d in draws] for count in RANDOM}
    if options.suggest:
        longest = [scenes.suggested(max(SUGGESTED), draw) for draw in draws]
        for count in SUGGESTED:
            series[f"{count} suggested"] = [own[: count * len(scenes.clicked)] for own in longest]
    scores = ([scenes.ious(clicks).mean() for clicks in own] for own in series.values())
    print_table(list(series), [[f"{np.mean(s):.1f} ± {np.std(s, ddof=1):.1f}" for s in scores]])


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
