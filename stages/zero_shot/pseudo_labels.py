"""The `transductive` setting: naming the training scans' unlabelled points, to learn from them.

With the seen points known, what remains falls apart into objects, which descriptions name far
more surely than they do in a new scan.
"""

from dataclasses import dataclass, replace

import numpy as np

from stages.config.sections import CalibrationSettings, ClassifierSettings
from stages.encoders.backbone import Backbone
from stages.encoders.encoded_tile import EncodedTile
from stages.evidence.calibrated_sight import CalibratedSight
from stages.evidence.descriptions import fit_description
from stages.evidence.examples import NO_CLASS, UNSEEN_SHARE, Examples
from stages.evidence.knowledge import Knowledge
from stages.evidence.source import Observation, observe
from stages.geometry.segments import segment_means
from stages.runtime.progress import log
from stages.training.scenes import UNLABELLED, TrainingSplit
from stages.vision.viewer import Viewer
from stages.zero_shot.classifier import Classifier
from stages.zero_shot.fusion import likelihood_ratio
from stages.zero_shot.whole_scenes import sampled_examples, whole_tiles, with_shares

UNDECIDED = -2
POOL_VOXELS_PER_TILE = 5000
SURE_FIT, NO_FIT = 0.4, 0.1
SURE_PROBABILITY = 0.7
NO_CLASS_FIT = 0.3
LEAST_EXAMPLES = 20
LEAST_FITTING = 0.75
"""Where less of the pool fits any class, what does fit is mostly other things of that size."""
LEAST_TRUST = 0.5
UNFIT_OBJECT = 0.1
"""What is left of the fit of a thing that looks right, but has not the size described."""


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
    split: TrainingSplit,
    backbone: Backbone,
    knowledge: Knowledge,
    rng: np.random.Generator,
    sight: tuple[CalibratedSight, Viewer] | None = None,
) -> Examples:
    """Return examples of the classes that the pool's points are taken for, and of the seen."""
    settings = split.settings
    seen_count = len(settings.seen_classes)
    sight = sight if sight and sight[0].trust >= LEAST_TRUST else None
    pool, seen = _gather(split, backbone, knowledge, sight, rng)
    labels = np.where(pool.parts.max(axis=1) < NO_FIT, NO_CLASS, UNDECIDED)
    labels = np.where(
        pool.fits.max(axis=1) > SURE_FIT, seen_count + pool.fits.argmax(axis=1), labels
    )
    fitting = (pool.fits.max(axis=1) > NO_FIT).mean() if len(labels) else 1
    if fitting < LEAST_FITTING and not sight:
        log.warning(
            "Only %.0f%% of the unlabelled training points fit an unseen class, so none is learnt "
            "from them. List and describe what else they hold, or give --vision.",
            100 * fitting,
        )
        return Examples.empty(seen.features.shape[1])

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
    """Return what the classifier thinks of each region, among the things that it may be."""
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
    split: TrainingSplit,
    backbone: Backbone,
    knowledge: Knowledge,
    sight: tuple[CalibratedSight, Viewer] | None,
    rng: np.random.Generator,
) -> tuple[_Pool, Examples]:
    """Return a sample of the pool, and seen voxels as they look with the pool around them."""
    pools = []
    seen: list[Examples] = []
    region_count, columns = 0, backbone.columns(split.settings.features)
    for whole in whole_tiles(split, backbone, split.settings.seen_classes, segmented=True):
        tile, labels = whole.encoded, whole.labels
        observation = _observe(tile, labels == UNLABELLED)
        regions = observation.tile.partition.regions
        parts, fits = _fits(observation, knowledge, split.settings.calibration)
        if sight and observation.candidates.any():
            calibrated, viewer = sight
            if looks := viewer.of_cloud(whole.cloud, backbone.spec).look(whole.tile, regions):
                logs = calibrated.log_ratios(looks.vectors)[:, knowledge.unseen_labels]
                ratio = np.exp(calibrated.trust * calibrated.distinctness * logs)[regions]
                parts, fits = parts * ratio.clip(max=1), parts * (fits + UNFIT_OBJECT) * ratio
        rows = rng.permutation(np.flatnonzero(labels == UNLABELLED))[:POOL_VOXELS_PER_TILE]
        features = tile.features[:][:, :columns]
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


def _observe(tile: EncodedTile, in_pool: np.ndarray) -> Observation:
    """Return a tile in which the pool is known to be novel, and all the rest is one region."""
    partition = tile.segments.partition
    regions = np.unique(np.where(in_pool, partition.regions, -1), return_inverse=True)[1]
    segments = replace(tile.segments, partition=replace(partition, regions=regions))
    return observe(replace(tile, segments=segments), in_pool)


def _fits(
    observation: Observation, knowledge: Knowledge, options: CalibrationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return (V, unseen) how well each voxel fits as a part, and how well its object fits."""
    fits = likelihood_ratio([knowledge.name_source(options)], observation, knowledge.unseen_labels)
    parts = np.ones_like(fits)
    for column, description in enumerate(knowledge.descriptions):
        if description.has_facts:
            fit = fit_description(observation, description, knowledge.seen_names)
            # In the pool, size and place say more than likeness to a seen class does.
            likeness = np.sqrt(fits[:, column] * fit.likeness)
            parts[:, column], fits[:, column] = fit.part, fit.part * fit.whole * likeness
    return parts, fits
