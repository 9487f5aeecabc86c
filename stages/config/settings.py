"""Every setting, with its default. docs/settings.md says what each one does."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from stages.config.dataset_file import (
    Channel,
    ClassEntry,
    DatasetFile,
    FolderName,
    Units,
)
from stages.config.description import Description
from stages.config.strict import OneOrMore, Strict
from stages.runtime.errors import unknown

Fraction = Annotated[float, Field(ge=0, le=1)]
BENCHMARKS = ("s3dis", "scannet", "semantickitti")
DEFAULT_TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Training(Strict):
    steps: PositiveInt
    learning_rate: PositiveFloat
    optimizer: Literal["adam", "muon", "sgd"] = "adam"
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["trapezoid", "constant", "polynomial", "exponential"] = "trapezoid"
    momentum: Fraction = 0.9
    gradient_clip: PositiveFloat | None = None


class Levels(Strict):
    """The size of a pyramid encoder."""

    widths: tuple[PositiveInt, ...] = Field((32, 64, 96, 128, 160), min_length=1, max_length=7)
    depths: tuple[PositiveInt, ...] = (1, 1, 2, 2, 1)
    feature_size: PositiveInt = 64

    @model_validator(mode="after")
    def _one_depth_per_level(self) -> Self:
        if len(self.widths) != len(self.depths):
            raise ValueError("'widths' and 'depths' need one entry each for every level.")
        return self


class EncoderSettings(Levels, Training):
    name: Literal["pyramid", "convpoint", "fkaconv", "kpconv"] = "pyramid"
    steps: PositiveInt = 1500
    learning_rate: PositiveFloat = 6e-3
    optimizer: Literal["adam", "muon", "sgd"] = "muon"
    weight_decay: NonNegativeFloat = 0.05
    voxel_size: PositiveFloat | None = None
    channels: OneOrMore[Channel] | None = None
    channel_dropout: Fraction = 0.1
    points_per_step: int = Field(16384, ge=256)
    crops_per_step: int = Field(2, ge=1, le=128)
    bank_per_class: PositiveInt = 3000
    rarity_weighting: NonNegativeFloat = 0.25
    # For the paper's encoders, which see one window of a scene at a time.
    geometry: bool = True
    window: PositiveFloat | None = None
    test_window: PositiveFloat | None = None
    test_stride: PositiveFloat | None = None
    test_spheres: NonNegativeInt = 0
    bank_crops: PositiveInt = 200
    reject_crops: Literal["never", "unseen", "unseen or unlabelled"] = "never"


class VectorSettings(Strict):
    text_model: str = DEFAULT_TEXT_MODEL
    word_vectors: OneOrMore[str] = ()
    required_files: NonNegativeInt = 0


class DecoderSettings(Training):
    steps: PositiveInt = 1500
    learning_rate: PositiveFloat = 1e-3
    tuning: Literal["composition", "random", "none"] = "composition"
    points_per_class: int = Field(128, ge=2)
    text_masking: Fraction = 0.2
    temperature: PositiveFloat = 0.5
    contrastive_weight: NonNegativeFloat = 1.0
    prototype_weight: NonNegativeFloat = 1.0
    relation_weight: NonNegativeFloat = 0.4


class SynthesisSettings(Strict):
    per_class: PositiveInt = 3000
    pool_scenes: PositiveInt = 40
    self_training_rounds: NonNegativeInt = 1


class ClassifierSettings(Training):
    steps: PositiveInt = 600
    learning_rate: PositiveFloat = 6e-3
    weight_decay: NonNegativeFloat = 0.05
    batch_size: PositiveInt = 512
    hidden: tuple[PositiveInt, ...] = (128,)
    leaky: bool = False
    feature_noise: NonNegativeFloat = 0.3
    balance: Fraction = 0.5
    unseen_weight: PositiveFloat = 1.0


class CalibrationSettings(Training):
    method: Literal["novelty", "evidential", "fixed"] = "novelty"
    segments: bool = True
    local_reference: bool = True
    unseen_prior: PositiveFloat = 0.2
    novelty_slope: NonNegativeFloat = 2.5
    example_slope: NonNegativeFloat = 1.5
    word_weight: NonNegativeFloat = 2.0
    synthetic_weight: NonNegativeFloat = 0.25
    steps: PositiveInt = 1500
    learning_rate: PositiveFloat = 6e-3
    divergence_weight: NonNegativeFloat = 0.005
    binary_weight: NonNegativeFloat = 0.1
    reference: Literal["stored", "scene"] = "stored"
    eta: float = Field(0.0, ge=-1, le=1)


class InferenceSettings(Strict):
    tile_voxels: int = Field(200_000, ge=1000)


class EmbeddingSettings(Levels):
    widths: tuple[PositiveInt, ...] = Field((32, 64, 96, 128), min_length=1, max_length=7)
    depths: tuple[PositiveInt, ...] = (1, 1, 2, 1)
    feature_size: PositiveInt = 96
    voxels: int = Field(600, ge=16, le=100_000)


class ShapeTraining(Training):
    optimizer: Literal["adam", "muon", "sgd"] = "muon"
    weight_decay: NonNegativeFloat = 0.05
    shapes_per_step: int = Field(8, ge=1, le=1024)
    warp: float = Field(0.15, ge=0, le=1)


class PretrainSettings(ShapeTraining):
    steps: PositiveInt = 6000
    learning_rate: PositiveFloat = 6e-3
    shapes_per_step: int = Field(16, ge=1, le=1024)
    shapes_per_category: PositiveInt = 1000
    repository: str | None = None
    outline_weight: NonNegativeFloat = 2.0
    tag_weight: NonNegativeFloat = 1.0


class FinetuneSettings(ShapeTraining):
    steps: PositiveInt = 300
    max_steps: PositiveInt = 1200
    learning_rate: PositiveFloat = 2e-3
    scratch_learning_rate: PositiveFloat = 5e-3


class Settings(Strict):
    dataset: str
    source: str | None = None
    splits: str | None = None
    holdout: FolderName | None = None
    units: Units | None = None
    unseen: OneOrMore[str] | None = None
    setting: Literal["names", "described", "transductive", "published"] | None = None
    seed: int = Field(1, ge=0, lt=2**32)
    supervised_reference: Literal["seen only", "classifier on all", "full"] | None = None
    features: Literal["all", "last"] = "all"
    standardise: bool = True
    encoder: EncoderSettings = EncoderSettings()
    vectors: VectorSettings = VectorSettings()
    decoder: DecoderSettings = DecoderSettings()
    synthesis: SynthesisSettings = SynthesisSettings()
    classifier: ClassifierSettings = ClassifierSettings()
    calibration: CalibrationSettings = CalibrationSettings()
    inference: InferenceSettings = InferenceSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    pretrain: PretrainSettings = PretrainSettings()
    finetune: FinetuneSettings = FinetuneSettings()
    table: DatasetFile
    """A copy of the dataset file, so that a workdir outlives it."""

    @model_validator(mode="after")
    def _usable_classes(self) -> Self:
        if self.table.has_shapes and (self.unseen or self.holdout):
            raise ValueError("'unseen' and 'holdout' are for scenes. For shapes, choose a --split.")
        names = [entry.name for entry in self.table.classes]
        for name in self.unseen or ():
            if name.casefold() not in map(str.casefold, names):
                raise ValueError(unknown("class", name, names))
        if not self.scored_as_seen and not self.table.has_shapes:
            raise ValueError("Every class is unseen, so there is nothing to train on.")
        return self

    def _is_unseen(self, entry: ClassEntry) -> bool:
        if self.unseen is None:
            return entry.unseen
        return entry.name.casefold() in map(str.casefold, self.unseen)

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.encoder.reject_crops != "never" and self.knowledge != "published":
            raise ValueError(
                "encoder.reject_crops reads unseen labels, which only the setting 'published' "
                "allows. Set it to 'never'."
            )
        if self.encoder.reject_crops != "never" and self.encoder.name == "pyramid":
            raise ValueError(
                "The pyramid encoder sees whole scenes: set encoder.reject_crops=never."
            )
        needs_geometry = (
            self.encoder.name == "pyramid"
            or self.calibration.method == "novelty"
            or self.calibration.segments
            or self.knowledge == "transductive"
        )
        if needs_geometry and not self.encoder.geometry:
            raise ValueError(
                "The pyramid encoder, novelty, segments and 'transductive' need encoder.geometry."
            )
        return self

    @property
    def scored_as_seen(self) -> list[ClassEntry]:
        return [entry for entry in self.table.classes if entry.ids and not self._is_unseen(entry)]

    @property
    def seen_classes(self) -> list[ClassEntry]:
        """The classes whose labels the encoder trains on."""
        withheld = [entry for entry in self.table.classes if self._is_unseen(entry)]
        return self.scored_as_seen + (withheld if self.supervised_reference == "full" else [])

    @property
    def unseen_classes(self) -> list[ClassEntry]:
        seen = {entry.name for entry in self.seen_classes}
        return [e for e in self.table.classes if self._is_unseen(e) and e.name not in seen]

    @property
    def classes(self) -> list[ClassEntry]:
        """Seen, then unseen: a label inside the pipeline is a position in this list."""
        return self.seen_classes + self.unseen_classes

    @property
    def knowledge(self) -> str:
        """`setting`, or this dataset's default."""
        has_any = any(entry.description for entry in self.unseen_classes)
        return self.setting or (
            "described" if has_any and self.dataset not in BENCHMARKS else "names"
        )

    @property
    def result_setting(self) -> str:
        """The name under which results go. A reference is no zero-shot result."""
        reference = self.supervised_reference
        return f"supervised reference: {reference}" if reference else self.knowledge

    @property
    def descriptions(self) -> list[Description]:
        """One for each unseen class. It is empty where the setting does not allow it."""
        allowed = self.knowledge in ("described", "transductive")
        return [(allowed and entry.description) or Description() for entry in self.unseen_classes]

    @property
    def class_texts(self) -> list[list[str]]:
        """For each class, its word, then its sentence if that has to say what it resembles."""
        texts = [[entry.word or entry.name] for entry in self.classes]
        for text, description in zip(
            texts[len(self.seen_classes) :], self.descriptions, strict=True
        ):
            if description.text and not description.resembles and not self.vectors.word_vectors:
                text.append(description.text)
        return texts

    @property
    def held_out(self) -> str:
        return self.holdout or ("val" if self.splits else self.table.holdout)
