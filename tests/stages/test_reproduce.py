import csv
import statistics
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from stages.artifacts.checkpoints import load_bank
from stages.artifacts.models import open_model
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.workdir import Workdir
from stages.clouds.cloud import Cloud
from stages.config.layers import Request, read_table
from stages.evaluate import read_metrics
from stages.experiments import official, tables
from stages.geometry.voxels import voxel_tiles
from stages.storage.arrays import read_arrays
from stages.zero_shot.synthesis import compositions
from tests.helpers import (
    TINY,
    e3dpc,
    refused,
    room,
    sets,
    states,
    write_kitti,
    write_room,
    write_s3dis,
    write_scannet,
)


def test_shards_share_artifacts_and_a_plain_call_writes_the_table(workdir):
    command = ["reproduce", "components", "--workdir", workdir, "--seeds", "1,2"]
    e3dpc("run", "--workdir", workdir, "--setting", "described")  # The table overrides this.
    log = "".join(e3dpc(*command, "--shard", f"{n}/3").err for n in range(3))
    assert log.count("train-encoder: started") == 1  # The workdir has the other seed's.
    assert log.count("train-decoder: started") == 4
    assert not (workdir / "reproduce/components.csv").exists()

    final = e3dpc(*command, "--json")
    assert "started" not in final.err
    rows = list(csv.DictReader((workdir / "reproduce/components.csv").read_text().splitlines()))
    scores = [read_metrics(Path(folder))["miou"] for folder in final.json["lines"][3]["folders"]]
    assert (rows[3]["row"], rows[3]["setting"]) == ("With both", "published")
    assert float(rows[3]["miou_mean"]) == pytest.approx(statistics.mean(scores))
    assert float(rows[3]["miou_std"]) == pytest.approx(statistics.stdev(scores))
    assert "published" not in rows[3]
    assert r"$\pm$" in (workdir / "reproduce/components.tex").read_text()
    assert states(workdir)["evaluate"] == "done"


def test_the_main_table_shows_published_figures_only_on_the_official_split(monkeypatch):
    write_s3dis(Path("data/s3dis"))
    lines = e3dpc("reproduce", "main", "--dataset", "s3dis", "--json", *TINY).json["lines"]
    full, _, seen_only, *_ = lines
    assert full["setting"] == "supervised reference: full"
    assert full["figures"]["unseen_miou"][0] is not None
    assert seen_only["figures"]["unseen_miou"][0] == 0
    assert not any(line["published"] for line in lines)

    monkeypatch.setitem(official.OFFICIAL, "s3dis", ("area1", 1, 2))
    assert "67.9 / 12.0 / 20.4" in e3dpc("reproduce", "main").out
    assert "window" in e3dpc("reproduce", "per-class").out
    other = Workdir("runs/s3dis", Request(overrides={"holdout": "area5"}))
    assert official.official_benchmark(other.settings, SceneIndex.of(other)) is None


@pytest.mark.parametrize("dataset", ["s3dis", "scannet", "semantickitti"])
def test_every_row_of_every_table_is_a_distinct_valid_run(dataset):
    for name in yaml.safe_load(Path(tables.__file__).with_suffix(".yaml").read_text()):
        table = tables.read_table(name)
        base = Workdir("w", Request("paper" if table.method else "default", {"dataset": dataset}))
        requests = [(table.request(r, base, 1), r.clicks) for r in table.all_rows]
        runs = {(base.variant(Path("v"), r).settings.model_dump_json(), n) for r, n in requests}
        # Only the code's encoder for S3DIS joins its first layer, so elsewhere that row repeats.
        repeats = name == "differences" and dataset != "s3dis"
        assert len(runs) == len(table.all_rows) - repeats > 2


def test_a_table_has_its_methods_schedule_unless_the_workdir_has_its_own():
    def classifier(preset, row, **stated):
        base = Workdir("w", Request(preset, {"dataset": "s3dis", "classifier": stated}))
        table = tables.read_table("main")
        options = base.variant(Path("v"), table.request(table.rows[row], base, 1))
        return tuple(options.settings.classifier.model_dump(include=schedule).values())

    schedule = {"steps", "learning_rate", "optimizer", "weight_decay"}
    assert classifier("default", -1) == (3000, 0.00875, "sgd", 4e-3)
    assert classifier("paper", -1) == (30_000, 0.000875, "sgd", 4e-3)
    assert (classifier("default", -2)[0], classifier("paper", -2)[0]) == (2000, 20_000)
    # A stated value holds even where it equals the default.
    assert classifier("default", -1, steps=600, optimizer="adam") == (600, 0.00875, "adam", 4e-3)


def test_the_papers_method_learns_from_what_its_model_sees_and_from_clean_crops(
    workdir, monkeypatch
):
    monkeypatch.setattr(compositions, "OUTDOOR_COLUMN", 2)  # These rooms have coarse voxels.
    e3dpc("run", "--workdir", workdir, "--preset", "paper-method")
    e3dpc("export", "--workdir", workdir, "--out", "m.e3dpc")
    model, run = open_model(Path("m.e3dpc"), torch.device("cpu")), Workdir(workdir)
    bank, real = load_bank(run), model.examples.features[~model.examples.synthetic]
    rows = read_arrays(workdir / "decoder/clean-rows.zarr.zip", "")["rows"]
    assert 0 < len(rows) < len(bank["labels"])
    first = model.backbone.encoder.stem(torch.from_numpy(bank["inputs"][rows]).float()).relu()
    expected = np.hstack([bank["features"][rows, :64], first.detach()])
    assert np.allclose(real[: len(rows)], expected, atol=0.01)

    xyz, color, _ = room(3)
    tile = next(voxel_tiles(Cloud(xyz, {"color": color}), model.backbone.spec, 10**6))
    first = model.backbone.encoder.stem(torch.from_numpy(tile.voxels.inputs)).relu().detach()
    features = model.backbone.extract_features(tile.voxels)[0][:]
    assert np.allclose(features[:, 64 : real.shape[1]], first, atol=1e-5)


@pytest.mark.parametrize(
    ("dataset", "write", "encoder"),
    [
        ("s3dis", write_s3dis, "convpoint"),
        ("scannet", write_scannet, "fkaconv"),
        ("semantickitti", write_kitti, "kpconv"),
    ],
)
def test_the_paper_preset_runs_and_demands_its_word_vectors(dataset, write, encoder):
    write(Path("data") / dataset)
    short = sets(
        "encoder={steps: 2, crops_per_step: 2, points_per_step: 512, bank_crops: 6}",
        "encoder.test_spheres=0",
        "encoder={window: 2, test_window: 4, test_stride: 4, reject_crops: unseen}",
        "decoder.steps=3",
        "synthesis.per_class=50",
        "classifier={steps: 5, batch_size: 64}",
        "calibration.steps=5",
    )
    command = ["run", "--dataset", dataset, "--preset", "paper", "--json", *short]
    assert "--word-vectors" in refused(*command)

    names = [entry.name.replace(" ", "_") for entry in read_table(dataset).classes]
    for seed in range(2):
        vectors = np.random.default_rng(seed).normal(size=(len(names), 8)).astype(str)
        Path(f"{seed}.txt").write_text(
            "\n".join(" ".join([n, *v]) for n, v in zip(names, vectors, strict=True))
        )
    metrics = e3dpc(*command, "--word-vectors", "0.txt", "--word-vectors", "1.txt").json
    assert metrics["setting"] == "published"
    assert sum(map(sum, metrics["confusion"])) == sum(metrics["points"].values()) > 1000
    assert e3dpc("config", "--json").json["encoder"]["name"] == encoder
    if dataset == "s3dis":
        _check_the_table_and_teaching()


def _check_the_table_and_teaching():
    """These segment tiles for which the paper's encoders need no neighbours."""
    assert len(e3dpc("reproduce", "main", "--preset", "paper", "--json").json["lines"]) == 6
    assert e3dpc("evaluate", "--clicks", 2, "--json").json["clicks_per_class"] == 2
    xyz, color, _ = room(7)
    write_room(Path("a.ply"), xyz, color)
    Path("clicks.csv").write_text("file,x,y,z,class\na.ply,{},{},{},rug".format(*xyz[0]))
    command = ["teach", "--model", "runs/s3dis", "--points", "clicks.csv", "--out", "m.e3dpc"]
    assert e3dpc(*command, "--json").json["ids"]["rug"] == 64
