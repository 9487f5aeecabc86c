"""Stage 4: features of the unseen classes, from the decoder and, if allowed, from the pool.

Under `--vision`, it also measures how far sight can be trusted.
"""

from pathlib import Path

from stages.artifacts.checkpoints import load_backbone, load_checkpoint, load_knowledge
from stages.artifacts.job import Job, build
from stages.artifacts.scenes import training_split
from stages.artifacts.stage import Target
from stages.artifacts.views import workdir_viewer
from stages.artifacts.workdir import Workdir
from stages.evidence.calibrated_sight import CalibratedSight
from stages.evidence.examples import EXAMPLES_FILE, Examples
from stages.runtime.device import pick_device
from stages.runtime.randomness import seeded
from stages.storage.arrays import write_arrays
from stages.vision.viewer import Viewer
from stages.zero_shot.pseudo_labels import pool_examples
from stages.zero_shot.sight_fusion import SIGHT_FILE, SightFusion, reference_looks
from stages.zero_shot.synthesis.generator import Generator
from stages.zero_shot.whole_scenes import labelled_examples


def synthesize(workdir: Workdir, force: bool = False) -> Path:
    return build(workdir, Target("synthesize"), _work, force)


def _work(job: Job) -> None:
    workdir, settings = job.workdir, job.settings
    sight = _measured_sight(job) if settings.labels_with_sight else None
    generator = Generator.restore(
        load_checkpoint(workdir, "train-decoder"), pick_device(workdir.device)
    )
    rng = seeded(settings.seed)
    if settings.supervised_reference == "classifier on all":
        examples = labelled_examples(training_split(workdir), load_backbone(workdir), rng)
    elif settings.supervised_reference:
        examples = Examples.empty(len(generator.mean))
    else:
        examples = generator.sample(settings.synthesis.per_class, len(settings.seen_classes))
        if settings.knowledge == "transductive" and settings.unseen_classes:
            split, knowledge = training_split(workdir), load_knowledge(workdir)
            named = pool_examples(split, load_backbone(workdir), knowledge, rng, sight)
            examples = Examples.joined([examples, named])
    write_arrays(job.out / EXAMPLES_FILE, examples.arrays())


def _measured_sight(job: Job) -> tuple[CalibratedSight, Viewer]:
    workdir, viewer = job.workdir, workdir_viewer(job.workdir)
    tiles = list(reference_looks(training_split(workdir), load_backbone(workdir).spec, viewer))
    fusion = SightFusion.fit(tiles, job.settings.prompts, load_knowledge(workdir), viewer.model)
    fusion.checkpoint().save(job.out / SIGHT_FILE)
    return fusion.sight, viewer
