"""Stage 5: train the classifier on real and synthetic features."""

from pathlib import Path

from stages.artifacts.checkpoints import load_examples
from stages.artifacts.job import Job, build
from stages.artifacts.stage import Target
from stages.artifacts.workdir import Workdir
from stages.runtime.device import pick_device
from stages.storage import checkpoint
from stages.zero_shot.classifier import Classifier


def train_classifier(workdir: Workdir, force: bool = False) -> Path:
    return build(workdir, Target("train-classifier"), _work, force)


def _work(job: Job) -> None:
    settings = job.settings
    classifier = Classifier.fit(
        load_examples(job.workdir),
        settings.classifier,
        len(settings.seen_classes),
        settings.seed,
        pick_device(job.workdir.device),
        settings.standardise,
        job.training_folders,
    )
    classifier.checkpoint().save(job.out / checkpoint.FILE_NAME)
