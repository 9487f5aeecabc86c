"""What the studio's Save writes: the model, and the files and objects that it gives."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from stages.model.model_file import write_model
from stages.model.taught_model import TaughtModel
from stages.outputs.object_file import ObjectFile
from stages.predict import PredictOptions, predict
from stages.runtime.errors import InputError
from stages.storage.files import checksum, write_bytes

MODEL_FILE, LABELLED_FOLDER, OBJECTS_FILE = "model.e3dpc", "labelled", "objects.gpkg"


@dataclass
class Results:
    inputs: list[Path]
    out: Path
    options: PredictOptions
    origin: str
    """Stands for the clicks file and the starting model."""
    written: list[Path] = field(default_factory=list)

    def write(self, model: TaughtModel, with_objects: bool) -> None:
        path, note = self.out / MODEL_FILE, self.out / f".{MODEL_FILE}.origin"
        self.written = []
        # The studio's own model may lose clicks, since undo takes them.
        is_ours = path.is_file() and note.exists() and note.read_text() == self._stamp(path)
        try:
            write_model(model, path, force=is_ours)
        except InputError as error:
            raise InputError(
                f"{path} has learnt from other clicks. Move it, and save again."
            ) from error
        write_bytes(note, self._stamp(path).encode())
        self.written, objects = [path], self.out / OBJECTS_FILE
        if ObjectFile(objects, self.out / LABELLED_FOLDER).is_ours:
            objects.unlink()  # It belongs to the old labels.
        options = replace(self.options, objects=str(objects) if with_objects else None)
        batch = predict(list(map(str, self.inputs)), model, self.out / LABELLED_FOLDER, options)
        self.written += [objects] * (batch.objects is not None)
        self.written += [Path(summary["output"]) for summary in batch.outputs]
        if batch.errors:
            raise InputError(" ".join(batch.errors))

    def _stamp(self, path: Path) -> str:
        return f"{self.origin} {checksum(path)}"
