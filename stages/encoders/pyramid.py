"""The default encoder: the pyramid network, trained on cylinders cut from scenes."""

import numpy as np
from torch import Tensor

from stages.config.sections import EncoderSettings
from stages.encoders.base import Encoder
from stages.encoders.pyramid_network import PyramidNetwork
from stages.geometry.voxels import InputSpec, Voxels
from stages.geometry.windows import Cylinders, Windows


class PyramidEncoder(PyramidNetwork, Encoder):
    sees_whole_tiles = True

    def __init__(self, options: EncoderSettings, spec: InputSpec) -> None:
        super().__init__(spec.width, options, options=options, spec=spec)
        self.first_size = options.widths[0]

    @classmethod
    def make_windows(cls, options: EncoderSettings, voxel_size: float) -> Windows:
        return Cylinders(options.points_per_crop)

    @property
    def tolerates_missing_channels(self) -> bool:
        return self.options.channel_dropout > 0

    def first_layer(self, inputs: Tensor) -> Tensor:
        return self.stem(inputs).relu()

    def augmented(self, crop: Voxels, rng: np.random.Generator) -> Voxels:
        """Turn, mirror, stretch and recolour a crop. Each channel sometimes goes missing, so that
        the network can also label files without it."""
        angle = rng.uniform(0, 2 * np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        stretch = rng.uniform(0.85, 1.15, 3) * [rng.choice([-1, 1]), 1, 1]
        transform = stretch[:, None] * np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        positions, has_relief = crop.positions, crop.ground is not None
        centre = positions.mean(axis=0) * [1, 1, has_relief]
        offset = np.append(rng.uniform(0, 32, 2), rng.uniform(-1, 1) * (16 if has_relief else 0.3))
        xyz = (positions - centre) @ transform + offset

        inputs = crop.inputs.copy()
        for name in self.spec.channels:
            channel = inputs[:, self.spec.columns(name)]
            values, present = channel[:, :-1], channel[:, -1:]
            if rng.random() < self.options.channel_dropout:
                channel[:] = 0
            elif name != "returns":
                shift = rng.normal(0, 0.2) + rng.normal(0, 0.06, values.shape[1])
                values[:] = (values * rng.uniform(0.75, 1.25) + shift) * present
        return Voxels(xyz.astype(np.float32), inputs, crop.neighbours)
