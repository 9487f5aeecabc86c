"""Checks, so that a run can fail before it spends hours on the encoder."""

from pathlib import Path

from stages.artifacts.stage import Target
from stages.artifacts.workdir import Workdir
from stages.class_vectors.embed import class_vectors
from stages.runtime.errors import InputError


def require_word_files(workdir: Workdir) -> None:
    options = workdir.settings.vectors
    if not workdir.settings.unseen_classes:
        return
    if len(options.word_vectors) < options.required_files:
        raise InputError(
            "The paper's class vectors are GloVe and word2vec, 300 dimensions each, and no others "
            "stand in for them. Give both: --word-vectors GLOVE --word-vectors WORD2VEC."
        )
    absent = [file for file in options.word_vectors if not Path(file).is_file()]
    if absent and workdir.status(Target("train-decoder")).state != "done":
        raise InputError(f"--word-vectors {absent[0]} does not exist.")


def require_class_vectors(workdir: Workdir, force: bool = False) -> None:
    """Refuse now the names that `train-decoder` would find no vector for."""
    require_word_files(workdir)
    pending = force or workdir.status(Target("train-decoder")).state != "done"
    if pending and workdir.settings.unseen_classes:
        class_vectors(workdir.settings)


def require_vision_model(workdir: Workdir, force: bool = False) -> None:
    """Refuse now a vision model that a later stage could not load."""
    if workdir.settings.vision and (force or workdir.status(Target("calibrate")).state != "done"):
        from stages.artifacts.views import workdir_viewer  # It imports torch.

        _ = workdir_viewer(workdir).model.network
