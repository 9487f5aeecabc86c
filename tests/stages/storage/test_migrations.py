import json
from pathlib import Path

from stages.storage import migrations
from tests.helpers import e3dpc, states


def test_steps_run_in_order_from_the_stored_version(monkeypatch):
    steps = {("card", n): lambda text, n=n: f"{text} {n}" for n in (1, 3)}
    monkeypatch.setattr(migrations, "FORMAT_VERSION", 4)
    monkeypatch.setattr(migrations, "STEPS", steps | {("encoder", 2): None})
    results = [migrations.migrated("card", "after", version, Path()) for version in (1, 2, 4)]
    assert results == ["after 1 3", "after 3", "after"]


def test_a_setting_that_a_manifest_lacks_had_its_default(workdir):
    path = workdir / "calibration/manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["settings"]["calibration.unseen_prior"]
    path.write_text(json.dumps(manifest))
    assert states(workdir)["calibrate"] == "done"
    changed = e3dpc("status", "--workdir", workdir, "--set", "calibration.unseen_prior=0.5").out
    assert "calibration.unseen_prior changed from 0.2 to 0.5" in changed
