"""What the studio's Save writes: the model, and the files and objects that it gives."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from stages.model.model_file import write_model
from stages.model.taught_model import TaughtModel
from stages.predict import PredictOptions, predict
from stages.runtime.errors import InputError
from stages.storage.files import checksum, write_bytes

MODEL_FILE, LABELLED_FOLDER, OBJECTS_FILE = "model.e3dpc", "labelled", "objects.gpkg"


@dataclass
class Results:
    inputs: list[Path]
    out: Path
    options: PredictOptions
    written: list[Path] = field(default_factory=list)

    def write(self, model: TaughtModel, with_objects: bool) -> None:
        path, note = self.out / MODEL_FILE, self.out / f".{MODEL_FILE}.checksum"
        is_ours = False
        with suppress(OSError):  # The studio's own model may lose clicks, since undo takes them.
            is_ours = note.read_text() == str(checksum(path))
        self.written = []
        write_model(model, path, force=is_ours)
        write_bytes(note, str(checksum(path)).encode())
        self.written = [path]
        objects = self.out / OBJECTS_FILE
        options = replace(self.options, objects=str(objects) if with_objects else None)
        batch = predict(list(map(str, self.inputs)), model, self.out / LABELLED_FOLDER, options)
        self.written += [objects] * (batch.objects is not None)
        self.written += [Path(summary["output"]) for summary in batch.outputs]
        if batch.errors:
            raise InputError(" ".join(batch.errors))
