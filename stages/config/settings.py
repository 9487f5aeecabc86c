"""The settings of a run, and what follows from them. Their docstrings go into the manual."""

from typing import Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from stages.config.dataset_file import (
    Axis,
    ClassEntry,
    DatasetFile,
    FolderName,
    Units,
)
from stages.config.description import Description
from stages.config.library import completed, plain, uses_library, with_the_rest
from stages.config.sections import (
    DEFAULT_VISION_MODEL,
    CalibrationSettings,
    ClassifierSettings,
    DecoderSettings,
    EmbeddingSettings,
    EncoderSettings,
    FinetuneSettings,
    InferenceSettings,
    PretrainSettings,
    SelfTrainingSettings,
    SynthesisSettings,
    VectorSettings,
)
from stages.config.strict import OneOrMore, Strict
from stages.runtime.errors import unknown

WITH_VISION = " + vision"
BENCHMARKS = ("s3dis", "scannet", "semantickitti", "nuscenes")


class Settings(Strict):
    """The settings of a run. Those that are not in a section come first."""

    dataset: str
    """A built-in [dataset](datasets.md), or the path of a dataset file."""
    source: str | None = None
    """The raw data: by default `data/<dataset>`, or the dataset file's folder."""
    splits: str | None = None
    """A folder of scene lists that replace the dataset's splits."""
    holdout: FolderName | None = None
    """The split that `run` scores, by default the dataset's."""
    units: Units | None = None
    """The unit of files that state none. It overrides the dataset file's."""
    up: Axis | None = None
    """The up axis of your own scans, by default the dataset file's, or else `+z`."""
    unseen: OneOrMore[str] | None = None
    """The unseen classes, in place of those that the dataset marks."""
    setting: Literal["names", "described", "transductive", "published"] | None = None
    """[What training may know](settings.md#what-training-may-know)."""
    library: bool = True
    """Whether a class with no description takes [the library's](sight.md#the-library), where the
    setting allows descriptions."""
    vision: bool = False
    """`--vision`: whether [a vision-language model](sight.md) adds its evidence."""
    vision_model: str = DEFAULT_VISION_MODEL
    """`--vision-model`: a SigLIP model for pictures of one fixed size, by hub name or folder."""
    init: str | None = None
    """`--init`: a workdir or an exported model whose encoder training
    [continues from](new-surveys.md#continuing-from-a-model)."""
    seed: int = Field(1, ge=0, lt=2**32)
    """The seed of all randomness."""
    supervised_reference: Literal["seen only", "classifier on all", "full"] | None = None
    """`seen only`, `classifier on all` or `full`. The last two train on unseen labels, and every
    result says so."""
    features: Literal["all", "first and last", "last"] = "all"
    """With `all`, later stages see the encoder's last layer, two middle levels and its inputs.
    With `last`, they see the last layer alone. `first and last` adds the pyramid's first layer to
    that, as ConvPoint does by itself."""
    standardise: bool = True
    """Whether features are scaled before the decoder, the classifier and the estimator."""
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
    self_training: SelfTrainingSettings = SelfTrainingSettings()
    table: DatasetFile
    """A copy of the dataset file, so that a workdir outlives it. It cannot be set."""

    @model_validator(mode="after")
    def _usable_classes(self) -> Self:
        if self.table.has_shapes and (self.unseen or self.holdout):
            raise ValueError("'unseen' and 'holdout' are for scenes. For shapes, choose a --split.")
        if self.table.has_shapes and self.init:
            raise ValueError("--init is for scenes. For shapes, see `few-shot pretrain`.")
        names = [entry.name for entry in self.table.classes]
        for name in self.unseen or ():
            if name.casefold() not in map(str.casefold, names):
                raise ValueError(unknown("class", name, names))
        if self.has_no_labels and not (self.vision and self.setting == "transductive"):
            raise ValueError(
                "Every class is unseen, so there is nothing to train on. To learn from what a "
                "vision model finds, give --setting transductive --vision."
            )
        return self

    def defaults(self) -> "Settings":
        """Return the settings that these classes have when nothing is chosen."""
        table = self.table
        bare = DatasetFile(name=table.name, classes=table.classes, categories=table.categories)
        kept = self.model_dump(include={"setting", "vision"}) if self.has_no_labels else {}
        return Settings(dataset=self.dataset, table=bare, unseen=self.unseen, **kept)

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
        if self.vision and (self.calibration.method != "novelty" or self.supervised_reference):
            raise ValueError(
                "--vision needs calibration.method=novelty, and is no part of a supervised "
                "reference. If the workdir remembers --vision, give --no-vision."
            )
        if self.has_no_labels and not self.library:
            raise ValueError(
                "With no seen class, the labels come from sight, which needs the library."
            )
        return self

    @property
    def scored_as_seen(self) -> list[ClassEntry]:
        return [entry for entry in self.table.classes if entry.ids and not self._is_unseen(entry)]

    @property
    def has_no_labels(self) -> bool:
        """Whether no class of scenes is seen, so that all training labels come from sight."""
        return not self.scored_as_seen and not self.table.has_shapes

    @property
    def labels_with_sight(self) -> bool:
        """Whether sight has a say in the model's labels. Only true labels can show how much."""
        return self.vision and not self.has_no_labels

    @property
    def seen_classes(self) -> list[ClassEntry]:
        """The classes whose labels the encoder trains on."""
        withheld = [entry for entry in self.table.classes if self._is_unseen(entry)]
        if self.has_no_labels:
            return with_the_rest(withheld)
        return self.scored_as_seen + (withheld if self.supervised_reference == "full" else [])

    @property
    def unseen_classes(self) -> list[ClassEntry]:
        seen = {entry.name for entry in self.seen_classes}
        return [e for e in self.table.classes if self._is_unseen(e) and e.name not in seen]

    @property
    def classes(self) -> list[ClassEntry]:
        """The seen classes, then the unseen.

        Inside the pipeline, a label is a position in this list.
        """
        return self.seen_classes + self.unseen_classes

    @property
    def knowledge(self) -> str:
        """What training may know: `setting`, or else this dataset's default."""
        has_any = any(map(self._description, self.unseen_classes))
        if self.setting or self.dataset in BENCHMARKS:
            return self.setting or "names"
        return "transductive" if self.init else "described" if has_any else "names"

    @property
    def result_setting(self) -> str:
        """The name under which results go. Neither a reference nor a result with vision is one of
        the paper's task."""
        if reference := self.supervised_reference:
            return f"supervised reference: {reference}"
        return self.knowledge + (WITH_VISION if self.vision else "")

    @property
    def may_describe(self) -> bool:
        return self.knowledge in ("described", "transductive")

    @property
    def descriptions(self) -> list[Description]:
        """The description of each unseen class. It is empty where the setting does not allow it."""
        own = map(self._description, self.unseen_classes)
        return [(self.may_describe and description) or Description() for description in own]

    def _description(self, entry: ClassEntry) -> Description | None:
        if self.library and uses_library(entry):
            text = entry.description.text if entry.description else ""
            return completed(entry).description.model_copy(update={"text": text})
        return entry.description

    @property
    def prompts(self) -> list[str]:
        """What the vision model is asked for, for each class."""
        if self.library and self.may_describe:
            return [completed(entry).prompt for entry in self.classes]
        return [plain(entry.word or entry.name) for entry in self.classes]

    @property
    def class_texts(self) -> list[list[str]]:
        """The texts to embed for each class: its word, and its sentence if it lacks `resembles`."""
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
