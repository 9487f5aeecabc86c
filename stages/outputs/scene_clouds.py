"""A preprocessed scene and its stored predictions, as a PLY file."""

from pathlib import Path

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.fields import CHANNEL_FIELDS
from stages.clouds.source import CloudFile
from stages.outputs.labelling import Additions, Labelling
from stages.outputs.paths import require_replaceable, seal, source_mark
from stages.outputs.ply import write_ply
from stages.storage.files import replacing


def write_scene_cloud(source: Path, cloud: Cloud, labelling: Labelling, path: Path) -> None:
    require_replaceable(path, source_mark(source), set(), force=False)
    fields = dict(zip("xyz", cloud.xyz.T, strict=True)) | {"truth": np.asarray(cloud.ids)}
    for channel, values in cloud.channels.items():
        fields |= dict(zip(CHANNEL_FIELDS[channel], values.T, strict=True))
    additions = Additions(labelling, source_mark(source))
    with replacing(path) as temporary:
        write_ply(CloudFile.of_fields(source, fields), additions, temporary)
        seal(temporary)
