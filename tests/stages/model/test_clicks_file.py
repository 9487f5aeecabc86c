from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from stages.clouds.read_options import ReadOptions
from stages.model.clicks_file import read_clicks
from stages.runtime.errors import InputError

CARD = SimpleNamespace(names=(), reading=lambda options: options)
MODEL = SimpleNamespace(card=CARD, voxel_size=0.1)


def clicked(text):
    Path("clicks.csv").write_text(text)
    clouds = read_clicks(Path("clicks.csv"), MODEL, ReadOptions())
    return [click.xyz for cloud in clouds for click in cloud.clicks]


@pytest.mark.parametrize("first", ["#1.npy", "/{folder}/#1.npy"])
def test_a_path_that_starts_like_a_comment_is_a_click(first):
    np.save("#1.npy", np.eye(3))
    row = first.format(folder=Path.cwd())
    text = f"file,x,y,z,class\n{row},1,0,0,a\n# a remark, and more\n{row},0,1,0,a\n"
    assert clicked(text) == [(1, 0, 0), (0, 1, 0)]


def test_units_in_the_header_are_read():
    np.save("a.npy", np.eye(3))
    assert clicked("file,x [cm],y [cm],z [mm],class\na.npy,100,0,500,a\n") == [(1, 0, 0.5)]


def test_a_wrong_header_is_answered_with_the_right_one():
    with pytest.raises(InputError, match="file,x,y,z,class") as error:
        clicked("file,a,b,c,class\na.npy,1,0,0,a\n")
    assert "--columns" not in str(error.value)
