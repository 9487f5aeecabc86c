"""A preprocessed scene and its stored predictions, as a PLY file."""

from pathlib import Path

import numpy as np

from stages.artifacts.files import replacing
from stages.clouds.cloud import Cloud
from stages.clouds.fields import CHANNEL_FIELDS, Fields
from stages.clouds.source import CloudFile
from stages.model.card import ModelCard
from stages.model.model import NO_VERDICT
from stages.outputs.labelling import Additions, Labelling
from stages.outputs.paths import require_replaceable, source_mark
from stages.outputs.ply import write_ply


def write_scene_cloud(
    source: Path, cloud: Cloud, predicted: Fields, card: ModelCard, path: Path
) -> None:
    require_replaceable(path, source_mark(source), [], force=False)
    fields = dict(zip("xyz", cloud.xyz.T, strict=True)) | {"truth": np.asarray(cloud.ids)}
    for channel, values in cloud.channels.items():
        fields |= dict(zip(CHANNEL_FIELDS[channel], values.T, strict=True))
    verdicts = np.full(len(cloud), NO_VERDICT)
    verdicts["confidence"], verdicts["uncertainty"] = (
        predicted["confidence"],
        predicted["uncertainty"],
    )
    for label, id_ in enumerate(card.ids):
        verdicts["label"][predicted["label"] == id_] = label
    additions = Additions(Labelling(card, verdicts), source_mark(source))
    with replacing(path) as temporary:
        write_ply(CloudFile.of_fields(source, fields), additions, temporary)
