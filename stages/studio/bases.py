"""The models that the studio's clicks can lie over: its first, one with guesses, or a network."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from stages.artifacts.models import default_viewer, model_to_teach
from stages.config.class_list import read_classes
from stages.model.card import ModelCard
from stages.model.model_file import write_model
from stages.model.taught_model import TaughtModel
from stages.predict import LOOKS_FOLDER, PredictOptions
from stages.runtime.device import pick_device
from stages.studio.notebook import Base
from stages.studio.results import LABELLED_FOLDER
from stages.train_on_clicks import train_on_clicks


@dataclass(frozen=True)
class Bases:
    start: TaughtModel
    inputs: list[Path]
    out: Path
    options: PredictOptions
    device: str
    _networks: dict[str, TaughtModel] = field(default_factory=dict, init=False)

    @property
    def is_from_nothing(self) -> bool:
        return not self.start.card.names

    def card(self, base: Base, names: tuple[str, ...] = ()) -> ModelCard:
        """Return the card of a base without its guesses, and with these further classes."""
        return self._unguessed(base).knowing(names).card

    def model(self, base: Base) -> TaughtModel:
        model, options = self._unguessed(base).knowing(base.names), self.options.model
        if base.guessed:
            viewer = default_viewer(pick_device(self.device))
            model = model.with_classes(read_classes(base.guessed), viewer)
        looks_with = options.vision_model if base.guessed or self.start.card.has_vision else None
        # Saving looks there too, and so need not ask the vision model again.
        stores = (str(self.out / LABELLED_FOLDER / LOOKS_FOLDER),)
        return model.with_options(replace(options, vision_model=looks_with, stores=stores))

    def trained_on(self, model: TaughtModel) -> str:
        """Train a network on a model's labels, store it, and return its fingerprint."""
        network = train_on_clicks(model, self.inputs, self.options.read, self.device)
        fingerprint = f"{network.checkpoint().fingerprint():08x}"
        write_model(network, self._path(fingerprint))
        return fingerprint

    def _path(self, fingerprint: str) -> Path:
        return self.out / f"network-{fingerprint}.e3dpc"

    def _unguessed(self, base: Base) -> TaughtModel:
        if not (name := base.network):
            return self.start
        if name not in self._networks:
            network = model_to_teach(self._path(name), self.options.read, pick_device(self.device))
            self._networks[name] = TaughtModel.of(network)
        return self._networks[name]
