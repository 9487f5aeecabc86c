"""The settings of each stage, with their defaults. Their docstrings go into the manual."""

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
)
from stages.config.strict import OneOrMore, Strict

Fraction = Annotated[float, Field(ge=0, le=1)]
DEFAULT_VISION_MODEL = "google/siglip2-base-patch16-224"
DEFAULT_TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Training(Strict):
    """What every trained network has."""

    steps: PositiveInt
    """The number of optimisation steps."""
    learning_rate: PositiveFloat
    """The peak learning rate."""
    optimizer: Literal["adam", "muon", "sgd"] = "adam"
    """`adam` (AdamW), `muon` or `sgd`."""
    weight_decay: NonNegativeFloat = 0.0
    """The optimiser's weight decay."""
    schedule: Literal["trapezoid", "constant", "polynomial", "exponential"] = "trapezoid"
    """`trapezoid` (5% up, 70% down), `constant`, `polynomial` (power 0.9), or `exponential` (a
    tenth every 75,000 steps)."""
    momentum: Fraction = 0.9
    """The momentum of `sgd`."""
    gradient_clip: PositiveFloat | None = None
    """The largest value that a gradient may have."""


class Levels(Strict):
    """The size of a pyramid network."""

    widths: tuple[PositiveInt, ...] = Field((32, 64, 96, 128, 160), min_length=1, max_length=7)
    """The pyramid's channels at each level."""
    depths: tuple[PositiveInt, ...] = (1, 1, 2, 2, 1)
    """The pyramid's blocks at each level."""
    feature_size: PositiveInt = 64
    """The size of the pyramid's last layer."""

    @model_validator(mode="after")
    def _one_depth_per_level(self) -> Self:
        if len(self.widths) != len(self.depths):
            raise ValueError("'widths' and 'depths' need one entry each for every level.")
        return self


class EncoderSettings(Levels, Training):
    """The network that `train-encoder` trains on the seen classes."""

    name: Literal["pyramid", "convpoint", "fkaconv", "kpconv"] = "pyramid"
    """`pyramid`, or one of the paper's: `convpoint`, `fkaconv` or `kpconv`."""
    steps: PositiveInt | None = None  # type: ignore[assignment]
    """The number of optimisation steps. By default it is 1,500 for up to a million training voxels,
    and grows with the root of their number to 30,000. With `init`, it is a fifth of that."""
    learning_rate: PositiveFloat = 6e-3
    optimizer: Literal["adam", "muon", "sgd"] = "muon"
    weight_decay: NonNegativeFloat = 0.05
    voxel_size: PositiveFloat | None = None
    """In metres. It overrides the dataset file's, and the size derived from the data."""
    channels: OneOrMore[Channel] | None = None
    """The input channels. They override the dataset file's, and those found in the data."""
    channel_dropout: Fraction = 0.1
    """How often one of the pyramid's training crops goes without each channel."""
    variation: Fraction | None = None
    """The share of the pyramid's crops that come from [variants](method.md#variants) of the
    scenes. By default it rises from 0.25 for voxels of 6 cm to 0.75 for voxels of 40 cm."""
    points_per_step: int = Field(16384, ge=256)
    """The most voxels in one step, in each process."""
    crops_per_step: int = Field(4, ge=1, le=128)
    """How many crops share those voxels."""
    bank_per_class: PositiveInt = 3000
    """How many features of each class are kept for the later stages."""
    rarity_weighting: NonNegativeFloat = 0.25
    """A class's weight in the loss is (its share + 0.01) to minus this power."""
    geometry: bool = True
    """With `false`, the paper's encoders get the file's own z, and no heights or shapes are
    derived. The pyramid, novelty, segments and `transductive` need them."""
    window: PositiveFloat | None = None
    """The width in metres of the paper's columns, or the diameter of its spheres. By default it
    is 40 or 128 voxels."""
    test_window: PositiveFloat | None = None
    """The columns' width at test time, by default `window`."""
    test_stride: PositiveFloat | None = None
    """The columns' spacing at test time, by default half of `window`."""
    test_spheres: NonNegativeInt = 0
    """The least number of spheres for a scan. They always cover it."""
    bank_crops: PositiveInt = 200
    """How many training windows the bank of the paper's encoders is drawn from."""
    reject_crops: Literal["never", "unseen", "unseen or unlabelled"] = "never"
    """With `never`, points outside the seen classes are removed first. `unseen` and `unseen or
    unlabelled` skip each window that has such a point, and need the setting `published`."""

    @property
    def points_per_crop(self) -> int:
        return self.points_per_step // self.crops_per_step


class VectorSettings(Strict):
    """How class names become vectors."""

    text_model: str = DEFAULT_TEXT_MODEL
    """`--text-model`: a sentence embedding model, by hub name or folder, with safetensors weights
    and mean, max, first-token or last-token pooling. The default's vectors for the built-in class
    names ship with the package."""
    word_vectors: OneOrMore[str] = ()
    """`--word-vectors`: GloVe or word2vec files, text or binary, optionally gzipped. Their unit
    vectors are concatenated. A name of several words without an entry gets their mean, and a
    missing word is an error."""
    required_files: NonNegativeInt = 0
    """How many such files must be given."""


class DecoderSettings(Training):
    """The network that `train-decoder` trains to make features from class vectors."""

    steps: PositiveInt = 1500
    learning_rate: PositiveFloat = 1e-3
    tuning: Literal["composition", "random", "none"] = "composition"
    """What the class vector is multiplied by: `composition`, `random` or `none`."""
    real_features: Literal["all", "clean crops"] = "all"
    """Which of the bank's features the decoder and the classifier learn from. With `clean crops`,
    as in the authors' code, they are those of columns with no unseen point. Only the setting
    `published` knows of such points."""
    points_per_class: int = Field(128, ge=2)
    """How many features of one class a step takes."""
    text_masking: Fraction = 0.2
    """The share of them whose class vector is zeroed."""
    temperature: PositiveFloat = 0.5
    """The temperature of the contrastive loss."""
    contrastive_weight: NonNegativeFloat = 1.0
    """The weight of the contrastive loss."""
    prototype_weight: NonNegativeFloat = 1.0
    """The weight of the prototype loss. With 0, the decoder has no offset v."""
    train_offset: bool = True
    """Whether v learns, as in the paper's text. In the authors' code it stays as it started."""
    relation_weight: NonNegativeFloat = 0.4
    """The weight of the relation loss."""


class SynthesisSettings(Strict):
    """The examples that `synthesize` makes for the unseen classes."""

    per_class: PositiveInt = 3000
    """How many features are made, or taken from the pool, for each class."""
    pool_scenes: PositiveInt = 40
    """How many training scenes `transductive` reads."""
    self_training_rounds: NonNegativeInt = 1
    """How often `transductive` relabels its pool."""


class ClassifierSettings(Training):
    """The network of `train-classifier`. The evidential estimator has the same shape and batch."""

    steps: PositiveInt = 600
    learning_rate: PositiveFloat = 6e-3
    weight_decay: NonNegativeFloat = 0.05
    batch_size: PositiveInt = 512
    """The features in one step."""
    hidden: tuple[PositiveInt, ...] = (128,)
    """The sizes of the hidden layers."""
    leaky: bool = False
    """Whether a leaky ReLU follows every layer, as in KPConv's classifier."""
    feature_noise: NonNegativeFloat = 0.3
    """The deviation of the noise that training adds to the standardised features."""
    balance: Fraction = 0.5
    """With 0, classes are drawn by their frequency, and with 1 evenly."""
    unseen_weight: PositiveFloat = 1.0
    """Unseen classes are drawn this many times more often."""


class CalibrationSettings(Training):
    """How `calibrate` moves points to unseen classes. Only `evidential` trains a network."""

    method: Literal["novelty", "evidential", "fixed"] = "novelty"
    """`novelty` (ours), `evidential` (the paper's) or `fixed`."""
    segments: bool = True
    """Whether labels are decided over segments, and not voxel by voxel."""
    local_reference: bool = True
    """`novelty`: whether a class known by name alone must stand out from its surroundings."""
    head_weight: Fraction = 0.7
    """`novelty`: how much the encoder's own head counts among the seen classes, beside the
    classifier."""
    unseen_prior: PositiveFloat = 0.2
    """`novelty`: raise it to find more of a class without examples, at the seen classes' cost."""
    novelty_slope: NonNegativeFloat = 2.5
    """`novelty`: how much novelty counts for a class without examples."""
    example_slope: NonNegativeFloat = 1.5
    """`novelty`: how much it counts for an unseen class with examples."""
    word_weight: NonNegativeFloat = 2.0
    """`novelty`: how much the nearness of a name to the seen classes' names counts."""
    synthetic_weight: NonNegativeFloat = 0.25
    """`novelty`: how much the classifier's synthetic classes count."""
    steps: PositiveInt = 1500
    learning_rate: PositiveFloat = 6e-3
    divergence_weight: NonNegativeFloat = 0.005
    """`evidential`: λ_DL."""
    binary_weight: NonNegativeFloat = 0.1
    """`evidential`: λ_BL."""
    reference: Literal["stored", "scene"] = "stored"
    """`evidential`: ū is the one `stored` by `calibrate`, or is taken from each `scene` (from
    each tile, if it has several)."""
    eta: float = Field(0.0, ge=-1, le=1)
    """`fixed`: η."""


class InferenceSettings(Strict):
    """How clouds are labelled."""

    tile_voxels: int = Field(300_000, ge=1000)
    """The most voxels that a tile owns."""
    vision: bool = True
    """With `false`, a model that was trained under `--vision` labels with its own network alone."""


class EmbeddingSettings(Levels):
    """The network for the parts of shapes."""

    widths: tuple[PositiveInt, ...] = Field((32, 64, 96, 128), min_length=1, max_length=7)
    depths: tuple[PositiveInt, ...] = (1, 1, 2, 1)
    feature_size: PositiveInt = 96
    voxels: int = Field(600, ge=16, le=100_000)
    """About how many voxels a shape becomes."""


class ShapeTraining(Training):
    optimizer: Literal["adam", "muon", "sgd"] = "muon"
    weight_decay: NonNegativeFloat = 0.05
    shapes_per_step: int = Field(8, ge=1, le=1024)
    """The shapes in one step. A category is drawn by the root of its number of shapes."""
    warp: float = Field(0.15, ge=0, le=1)
    """How much shapes are stretched, tapered and bent."""


class PretrainSettings(ShapeTraining):
    """The training of `few-shot pretrain`."""

    steps: PositiveInt = 6000
    learning_rate: PositiveFloat = 6e-3
    shapes_per_step: int = Field(16, ge=1, le=1024)
    shapes_per_category: PositiveInt = 1000
    """The most shapes that are used, from the dataset and from the repository each."""
    repository: str | None = None
    """`--repository`: another workdir whose training shapes are used too."""
    outline_weight: NonNegativeFloat = 2.0
    """The weight of the outline loss, beside the tree's 1."""
    tag_weight: NonNegativeFloat = 1.0
    """The weight of the tag loss."""


class FinetuneSettings(ShapeTraining):
    """The training of each trial of `few-shot evaluate`."""

    steps: PositiveInt = 300
    max_steps: PositiveInt = 1200
    """`steps` is for up to 32 labelled shapes. It grows with the root of their number to this."""
    learning_rate: PositiveFloat = 7e-4
    scratch_learning_rate: PositiveFloat = 5e-3
    """The learning rate from scratch, in place of `learning_rate`."""
    resolutions: tuple[Annotated[float, Field(ge=0.25, le=4)], ...] = Field(
        (1.0,), min_length=1, max_length=16
    )
    """A shape is labelled once for each of these multiples of `embedding.voxels`, and its points
    take the mean. The `default` preset has 0.75, 1 and 1.5."""


class SelfTrainingSettings(ShapeTraining):
    """The further training of each trial under `--self-train`, on its own pseudo-labels."""

    steps: PositiveInt = 1000
    learning_rate: PositiveFloat = 7e-4
    shapes_per_step: int = Field(2, ge=1, le=1024)
    """The labelled shapes in one step."""
    unlabelled_per_step: int = Field(6, ge=1, le=1024)
    """The shapes with pseudo-labels in one step."""
    shapes_per_category: PositiveInt = 400
    """The most unlabelled shapes that get pseudo-labels."""
    views: int = Field(4, ge=1, le=64)
    """How many warps of a shape vote on its pseudo-labels."""
    kept_share: float = Field(0.5, gt=0, le=1)
    """The share of each category's shapes, from the surest down, that are learnt from."""
