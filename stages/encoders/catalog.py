"""From settings to an encoder."""

import math
from collections.abc import Callable

from stages.config.settings import EncoderSettings
from stages.encoders.base import Encoder
from stages.encoders.paper.convpoint import ConvPoint
from stages.encoders.paper.fkaconv import FKAConv
from stages.encoders.paper.kpconv import KPConv
from stages.encoders.pyramid import PyramidEncoder
from stages.geometry.tiles import COLUMN, HALO_COLUMNS
from stages.geometry.voxels import InputSpec
from stages.geometry.windows import Columns, Spheres, Windows

PAPER_ENCODERS: dict[str, Callable[[InputSpec, Windows], Encoder]] = {
    "convpoint": ConvPoint,
    "fkaconv": FKAConv,
    "kpconv": KPConv,
}
COLUMN_VOXELS, SPHERE_VOXELS = 40, 128
"""Default widths of a window."""


def make_encoder(options: EncoderSettings, spec: InputSpec) -> Encoder:
    if options.name == "pyramid":
        return PyramidEncoder(spec.width, options.widths, options.depths, options.feature_size)
    return PAPER_ENCODERS[options.name](spec, _windows(options, spec.voxel_size))


def input_spec(options: EncoderSettings, voxel_size: float, channels: tuple[str, ...]) -> InputSpec:
    """A tile's halo must hold a whole window."""
    halo = HALO_COLUMNS
    if options.name != "pyramid":
        halo = max(halo, math.ceil(_windows(options, voxel_size).width / COLUMN))
    return InputSpec(voxel_size, channels, options.geometry, halo)


def _windows(options: EncoderSettings, voxel_size: float) -> Windows:
    def voxels(metres: float | None, default: float) -> float:
        return metres / voxel_size if metres else default

    points = options.points_per_step // options.crops_per_step
    if options.name == "kpconv":
        return Spheres(voxels(options.window, SPHERE_VOXELS), points, options.test_spheres)
    width = voxels(options.window, COLUMN_VOXELS)
    test = voxels(options.test_window, width), voxels(options.test_stride, width / 2)
    return Columns(width, points, options.name == "convpoint", *test)
