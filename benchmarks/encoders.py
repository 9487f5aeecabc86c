"""Each encoder's forward pass and training step, against the default encoder on the same input.

The inputs are generated: 4 columns of 8,192 points, or 8 spheres with 33,000 points in all.
Times include neighbour search, are the best of a few runs, and are in float32.

Usage: python benchmarks/encoders.py
"""

import timeit
from dataclasses import replace

import numpy as np
import torch
from measure import print_table, room

from stages.config.sections import EncoderSettings
from stages.encoders.catalog import input_spec, make_encoder
from stages.geometry.neighbours import nearest
from stages.geometry.voxels import NEIGHBOURS, InputSpec, Voxels, voxel_tiles
from stages.runtime.allocator import keep_freed_memory

# The encoder, its voxel size and channels, the windows, and the points in each.
CASES = (
    ("convpoint", 0.02, ("color",), 4, 8192),
    ("fkaconv", 0.02, (), 4, 8192),
    ("kpconv", 0.06, (), 8, 4125),
)
REPEATS = 3


def windows(spec: InputSpec, count: int, points: int) -> list[Voxels]:
    crops, rng = [], np.random.default_rng(0)
    for number in range(count):
        voxels = next(voxel_tiles(room(number, density=800), spec, 10**7)).voxels
        distances = np.linalg.norm(voxels.xyz[:, :2] - rng.choice(voxels.xyz)[:2], axis=1)
        crops.append(voxels.take(np.sort(np.argsort(distances)[:points])))
    return crops


def seconds(options: EncoderSettings, spec: InputSpec, crops: list[Voxels]) -> tuple[float, float]:
    torch.manual_seed(0)
    encoder = make_encoder(options, spec)
    optimizer = torch.optim.SGD(encoder.parameters(), 1e-4)

    def forward() -> torch.Tensor:
        if options.name != "pyramid":
            return encoder(crops)
        # Its finest neighbours come with the voxels, and must be paid for here.
        searched = [replace(c, neighbours=nearest(c.xyz, c.xyz, NEIGHBOURS)) for c in crops]
        return encoder(encoder.prepare(searched))

    def step() -> None:
        optimizer.zero_grad()
        forward().square().mean().backward()
        optimizer.step()

    training = min(timeit.repeat(step, number=1, repeat=REPEATS))
    encoder.eval()
    with torch.no_grad():
        return min(timeit.repeat(forward, number=1, repeat=REPEATS)), training


def main() -> None:
    keep_freed_memory(of_any_size=True)
    rows = []
    for name, voxel_size, channels, count, points in CASES:
        options = EncoderSettings(name=name, crops_per_step=count, points_per_step=count * points)
        spec = input_spec(options, voxel_size, channels)
        crops = windows(spec, count, points)
        times = zip(
            seconds(options, spec, crops), seconds(EncoderSettings(), spec, crops), strict=True
        )
        cells = [f"{own / default:.1f}× ({own:.2f} s)" for own, default in times]
        rows.append([name, f"{count} × {points:,} points", *cells])
    print_table(["Encoder", "Input", "Forward", "Training step"], rows)


if __name__ == "__main__":
    main()
