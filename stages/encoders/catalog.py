"""From settings to an encoder."""

import math

from stages.config.sections import EncoderSettings
from stages.encoders.base import Encoder
from stages.encoders.paper.convpoint import ConvPoint
from stages.encoders.paper.fkaconv import FKAConv
from stages.encoders.paper.kpconv import KPConv
from stages.encoders.pyramid import PyramidEncoder
from stages.geometry.tiles import COLUMN, HALO_COLUMNS
from stages.geometry.voxels import InputSpec

ENCODERS: dict[str, type[Encoder]] = {
    "pyramid": PyramidEncoder,
    "convpoint": ConvPoint,
    "fkaconv": FKAConv,
    "kpconv": KPConv,
}


def make_encoder(options: EncoderSettings, spec: InputSpec) -> Encoder:
    return ENCODERS[options.name](options, spec)


def input_spec(
    options: EncoderSettings, voxel_size: float, channels: tuple[str, ...], relief: bool = False
) -> InputSpec:
    """Return how clouds become this encoder's inputs, with a halo that holds a whole window."""
    width = ENCODERS[options.name].make_windows(options, voxel_size).width
    halo = max(HALO_COLUMNS, math.ceil(width / COLUMN))
    return InputSpec(voxel_size, channels, options.geometry, halo, relief)
