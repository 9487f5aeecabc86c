"""Machines and terminals unlike the developer's."""

import io
import re
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
import typer
import yaml

from e3dpc_cli.main import app, main
from stages.clouds.formats import open_cloud
from stages.runtime.device import mixed_precision
from stages.runtime.errors import InputError
from tests.helpers import e3dpc


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_any_text_prints_in_any_encoding(monkeypatch, encoding):
    def printed(command):
        stdout = io.TextIOWrapper(io.BytesIO(), encoding)
        monkeypatch.setattr(sys, "stdout", stdout)
        monkeypatch.setattr(sys, "argv", ["e3dpc", command, "--dataset", "éη.yaml"])
        with pytest.raises(SystemExit, match="0"):
            main()
        stdout.flush()
        return stdout.buffer.getvalue()

    Path("éη.yaml").write_text("classes: [{name: floor, ids: 1}]")
    assert rb"\u03b7" in printed("status")
    assert yaml.safe_load(printed("config"))["dataset"].endswith("éη.yaml")


def test_help_shows_no_python_types():
    commands = typer.main.get_command(app).commands
    pages = [[], *([name] for name in commands)]
    for page in [*pages, *(["few-shot", name] for name in commands["few-shot"].commands)]:
        assert re.findall(r"<(?:bool|str|int|float|list|path)", e3dpc(*page, "--help").out) == []


@pytest.mark.parametrize(("index", "native"), [(0, False), (1, True)])
def test_bfloat16_depends_on_the_chosen_gpu(monkeypatch, index, native):
    capabilities = [(7, 0), (9, 0)]
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda d: capabilities[d.index])
    monkeypatch.setattr(torch, "autocast", autocast := mock.Mock())
    mixed_precision(torch.device("cuda", index))
    assert autocast.call_args.kwargs["enabled"] is native


def test_e57_without_its_library_names_the_package(monkeypatch):
    monkeypatch.delitem(sys.modules, "stages.clouds.e57", raising=False)
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(InputError, match="needs the package pye57"):
        open_cloud(Path("a.e57"))
