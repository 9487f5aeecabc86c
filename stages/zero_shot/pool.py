"""The `transductive` setting: naming the training scans' unlabelled points, to learn from them.

With the seen points known, what remains falls apart into objects, which descriptions name far
more surely than they do in a new scan.
"""

from dataclasses import dataclass

import numpy as np

from stages.artifacts.workdir import Workdir
from stages.config.settings import CalibrationSettings, ClassifierSettings, Settings
from stages.encoders.backbone import Backbone
from stages.geometry.segments import segment_means
from stages.runtime.progress import log
from stages.training.seen_scenes import UNLABELLED
from stages.zero_shot.classifier import Classifier
from stages.zero_shot.description_match import object_fit, part_fit, resemblance_fit
from stages.zero_shot.examples import NO_CLASS, UNSEEN_SHARE, Examples
from stages.zero_shot.view import View
from stages.zero_shot.whole_scenes import sampled_examples, whole_views, with_shares
from stages.zero_shot.word_match import word_context, word_fit

UNDECIDED = -2
POOL_VOXELS_PER_TILE = 5000
SURE_FIT, NO_FIT = 0.4, 0.1
SURE_PROBABILITY = 0.7
NO_CLASS_FIT = 0.3
LEAST_EXAMPLES = 20


@dataclass(frozen=True)
class _Pool:
    features: np.ndarray
    """(N, F)"""
    regions: np.ndarray
    """(N,)"""
    parts: np.ndarray
    """(N, unseen) whether the voxel could be a part of each class."""
    fits: np.ndarray
    """(N, unseen) whether its whole object fits."""


def pool_examples(
    workdir: Workdir, backbone: Backbone, affinity: np.ndarray, rng: np.random.Generator
) -> Examples:
    settings = workdir.settings
    seen_count, columns = len(settings.seen_classes), backbone.columns(settings.features)
    pool, seen = _gather(workdir, backbone, affinity, columns, rng)
    labels = np.where(pool.parts.max(axis=1) < NO_FIT, NO_CLASS, UNDECIDED)
    labels = np.where(
        pool.fits.max(axis=1) > SURE_FIT, seen_count + pool.fits.argmax(axis=1), labels
    )

    def examples() -> Examples:
        parts = [seen]
        for label in (NO_CLASS, *range(seen_count, len(settings.classes))):
            rows = rng.permutation(np.flatnonzero(labels == label))[: settings.synthesis.per_class]
            if len(rows) >= LEAST_EXAMPLES:
                parts.append(Examples.of_class(pool.features[rows], label, UNSEEN_SHARE))
        return Examples.joined(parts)

    for _ in range(settings.synthesis.self_training_rounds if (labels >= 0).any() else 0):
        teacher = Classifier.fit(
            examples(), ClassifierSettings(steps=300), seen_count, settings.seed, backbone.device
        )
        labels = _relabel(pool, teacher, seen_count)
    for label, entry in enumerate(settings.unseen_classes, seen_count):
        log.info(
            "%d of %d pooled voxels were taken for '%s'",
            (labels == label).sum(),
            len(labels),
            entry.name,
        )
    return examples()


def _relabel(pool: _Pool, teacher: Classifier, seen_count: int) -> np.ndarray:
    """What the classifier thinks of each region, among the things that it may be."""
    outputs = np.flatnonzero((teacher.labels >= seen_count) | (teacher.labels == NO_CLASS))
    if not len(outputs):
        return np.full(len(pool.features), UNDECIDED)
    labels = teacher.labels[outputs]
    belief = teacher.logits(pool.features)[:, outputs].softmax(1).numpy()
    allowed = np.where(
        labels == NO_CLASS, NO_CLASS_FIT, pool.parts[:, (labels - seen_count).clip(0)]
    )
    belief = segment_means(belief, pool.regions)[pool.regions] * (allowed + 0.02)
    sure = (belief.max(axis=1) > SURE_PROBABILITY * belief.sum(axis=1)) & (
        np.take_along_axis(allowed, belief.argmax(axis=1)[:, None], 1)[:, 0] > NO_FIT
    )
    return np.where(sure, labels[belief.argmax(axis=1)], UNDECIDED)


def _gather(
    workdir: Workdir,
    backbone: Backbone,
    affinity: np.ndarray,
    columns: int,
    rng: np.random.Generator,
) -> tuple[_Pool, Examples]:
    """A sample of the pool, and seen voxels as they look with the pool in place around them."""
    pools = []
    seen: list[Examples] = []
    region_count = 0
    for view, labels in whole_views(workdir, backbone, workdir.settings.seen_classes):
        regions = np.unique(np.where(labels == UNLABELLED, view.regions, -1), return_inverse=True)[
            1
        ]
        parts, fits = _fits(view, labels == UNLABELLED, regions, workdir.settings, affinity)
        rows = rng.permutation(np.flatnonzero(labels == UNLABELLED))[:POOL_VOXELS_PER_TILE]
        features = view.described[:][:, :columns]
        pools.append(
            (
                features[rows].astype(np.float16),
                regions[rows] + region_count,
                parts[rows],
                fits[rows],
            )
        )
        region_count += regions.max() + 1
        seen += sampled_examples(features, labels, rng)
    features, regions, parts, fits = map(np.concatenate, zip(*pools, strict=True))
    examples = with_shares(seen, columns)
    return _Pool(features, np.unique(regions, return_inverse=True)[1], parts, fits), examples


def _fits(
    view: View, pooled: np.ndarray, regions: np.ndarray, settings: Settings, affinity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    seen_names = [entry.name for entry in settings.seen_classes]
    fits = word_fit(word_context(view, CalibrationSettings().word_weight * affinity), regions)
    parts = np.ones_like(fits)
    for column, description in enumerate(settings.descriptions):
        if description.has_facts:
            likeness = resemblance_fit(view, description, regions, seen_names)
            parts[:, column] = part = part_fit(view, description, regions)
            whole = object_fit(view, description, pooled & (part > 0.5), seen_names)
            fits[:, column] = (
                part * whole * np.sqrt(fits[:, column] if likeness is None else likeness)
            )
    return parts, fits
