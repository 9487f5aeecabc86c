"""Pre-train the point embedding on shapes without their part labels."""

from collections.abc import Iterator
from pathlib import Path

from stages.artifacts.job import Job, build
from stages.artifacts.shape_index import ShapeIndex
from stages.artifacts.stage import Target
from stages.artifacts.workdir import Workdir
from stages.config.sections import PretrainSettings
from stages.few_shot.pretraining import GroupedShape, Pretrainer
from stages.runtime.allocator import keep_freed_memory
from stages.runtime.device import pick_device
from stages.runtime.errors import InputError
from stages.runtime.progress import log, progress
from stages.runtime.randomness import seeded
from stages.runtime.sampling import evenly_spaced
from stages.shapes.shape import Shape, shape_id
from stages.storage import checkpoint
from stages.storage.files import write_json
from stages.training.loop import train

SHAPES_FILE = "shapes.json"


def few_shot_pretrain(workdir: Workdir, force: bool = False) -> Path:
    return build(workdir, Target("few-shot pretrain"), _work, force)


def _work(job: Job) -> None:
    settings, options = job.settings, job.settings.pretrain
    device = pick_device(job.workdir.device)
    keep_freed_memory(of_any_size=True)
    index, voxels = ShapeIndex.of(job.workdir), settings.embedding.voxels
    tags: dict[str, int] = {}
    shapes: dict[str, dict[str, GroupedShape]] = {"train": {}, "repository": {}}
    removed, counts = {}, {"same_id": 0, "same_geometry": 0}
    for origin, name, shape, twin in _candidates(index, options):
        if twin:
            removed[name] = twin
            counts["same_id" if shape.model_id == shape_id(twin) else "same_geometry"] += 1
        else:
            shapes[origin][name] = GroupedShape.of(
                shape.xyz, shape.category, shape.tree, voxels, tags
            )
    if not (grouped := [shape for some in shapes.values() for shape in some.values()]):
        raise InputError("No shape is left to pre-train on: each one repeats a held-out shape.")
    log.info("Pre-training on %d shapes, with %d tags", len(grouped), len(tags))

    seeded(settings.seed)
    trainer = Pretrainer(grouped, len(tags), settings.embedding, options).to(device)
    train(
        trainer,
        trainer.losses,
        options,
        settings.seed,
        "pretrain",
        job.training_folders,
        trainer.draw,
    )
    facts = {"options": settings.embedding.model_dump(mode="json")}
    checkpoint.Checkpoint(trainer.embedding.state_dict(), facts).save(
        job.out / checkpoint.FILE_NAME
    )
    used = {origin: list(some) for origin, some in shapes.items()}
    rest = {"tags": list(tags), "removed": removed, "removed_counts": counts}
    write_json(job.out / SHAPES_FILE, used | rest)


def _candidates(
    index: ShapeIndex, options: PretrainSettings
) -> Iterator[tuple[str, str, Shape, str | None]]:
    """Yield each shape's origin and name, itself, and any held-out shape that it repeats."""
    limit, repository = options.shapes_per_category, options.repository
    other = ShapeIndex.of(Workdir(repository)) if repository else None
    if other and other.folder.samefile(index.folder):
        raise InputError("--repository has this workdir's own shapes, which are used anyway.")
    # Preprocessing has already cleared this dataset's own training split.
    yield from (("train", name, shape, None) for name, shape in _training_shapes(index, limit))
    if other:
        finder = index.held_out_finder()
        for name, shape in _training_shapes(other, limit):
            yield "repository", name, shape, finder.twin_of(shape)


def _training_shapes(index: ShapeIndex, limit: int) -> Iterator[tuple[str, Shape]]:
    names = [n for some in index.by_category("train").values() for n in evenly_spaced(some, limit)]
    with progress("trees", len(names)) as advance:
        for named in index.read(names):
            yield named
            advance()
