"""The slow half of sight: from a cloud's tiles to the looks of their regions, which are stored.

A look depends on no class and on no trained weight. It is stored under a hash of all that it was
made from, so it is never stale, and any run that meets the same tile again can use it.
"""

import hashlib
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from stages.clouds.cloud import Cloud
from stages.config.library import Place
from stages.geometry.channels import Ranges, channel_ranges
from stages.geometry.graph import VoxelGraph
from stages.geometry.partition import Partition, SegmentedTile, Surface
from stages.geometry.voxels import InputSpec, Voxels, VoxelTile
from stages.runtime.errors import InputError
from stages.storage.checkpoint import Checkpoint
from stages.storage.files import write_bytes
from stages.vision.looking import region_vectors
from stages.vision.places import recognise
from stages.vision.scenery import Scenery
from stages.vision.siglip import VisionModel
from stages.vision.viewpoints import choose_cameras

LOOKS_VERSION = 1
"""Raise it when cameras, pictures or pooling change, so that no older look is taken for current."""


@dataclass(frozen=True)
class Looks:
    """What the vision model saw of one tile."""

    tile: SegmentedTile
    """Cut into regions by its shape and colours alone."""
    place: Place
    vectors: np.ndarray
    """(R, D) each region's. The product with a word's vector says how much it looks like that."""


@dataclass(frozen=True)
class Viewer:
    model: VisionModel
    stores: tuple[Path, ...] = ()
    """Folders of looks. New ones go into the first."""
    pictures: Path | None = None
    """A folder for the pictures that the model is shown."""

    def of_cloud(self, cloud: Cloud, spec: InputSpec, place: Place | None = None) -> "CloudViewer":
        """Return a viewer of the tiles that a cloud has under `spec`."""
        return CloudViewer(self, cloud, place or recognise(cloud)[0], spec, channel_ranges(cloud))

    def stored(self, name: str) -> np.ndarray | None:
        for folder in () if self.pictures else self.stores:
            with suppress(InputError):  # What is missing or damaged is made again.
                return Checkpoint.load(folder / name).arrays()["vectors"]
        return None

    def store(self, name: str, vectors: np.ndarray) -> None:
        if self.stores:
            Checkpoint.of_arrays({"vectors": vectors}, {}).save(self.stores[0] / name)


@dataclass(frozen=True)
class CloudViewer:
    viewer: Viewer
    cloud: Cloud
    place: Place
    spec: InputSpec
    ranges: Ranges
    numbers: Iterator[int] = field(default_factory=lambda: count(1))

    def look(self, tile: VoxelTile, regions: np.ndarray | None = None) -> Looks | None:
        """Return the looks of one of the cloud's tiles, or None if it is too small to look at.

        Its (V,) regions are found from its shape and colours, unless they are given.
        """
        viewer, segments = self.viewer, self._segments(tile.voxels, regions)
        scenery = Scenery.of(self.cloud, tile, self.spec, self.ranges, self.place)
        name = self._file_name(scenery, segments)
        if (vectors := viewer.stored(name)) is None:
            if not (cameras := choose_cameras(scenery.voxels, scenery.areas, self.place)):
                return None
            vectors = region_vectors(segments, scenery, cameras, viewer.model, self._show)
            viewer.store(name, vectors := vectors.astype(np.float16))
        return Looks(segments, self.place, vectors.astype(np.float32))

    def _segments(self, voxels: Voxels, regions: np.ndarray | None) -> SegmentedTile:
        if regions is None:
            surface = Surface.of(voxels)
            graph, regions = surface.graph, surface.partition().regions
            if self.place == "indoor" and "color" in self.spec.channels:
                color = voxels.inputs[:, self.spec.columns("color")][:, :3]
                regions = surface.split_by_tint(regions, voxels.xyz, color)
        else:
            graph = VoxelGraph.of(voxels.neighbours)
        return SegmentedTile(voxels, self.spec.voxel_size, graph, Partition(regions, regions))

    def _file_name(self, scenery: Scenery, tile: SegmentedTile) -> str:
        hashed = hashlib.sha256(repr([LOOKS_VERSION, self.place, self.viewer.model.stamp]).encode())
        splats = scenery.splats
        for array in (splats.xyz, splats.color, scenery.areas, tile.partition.regions):
            hashed.update(np.ascontiguousarray(array).data)
        return f"{hashed.hexdigest()[:32]}.safetensors"

    def _show(self, image: np.ndarray) -> None:
        if folder := self.viewer.pictures:
            file, name = io.BytesIO(), Path(self.cloud.name).name
            Image.fromarray(np.round(255 * image).astype(np.uint8)).save(file, "png")
            write_bytes(folder / f"{name}.view-{next(self.numbers):03}.png", file.getvalue())
