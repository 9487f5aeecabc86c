import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from stages.clouds.cloud import Cloud
from stages.config.sections import Levels
from stages.encoders import search
from stages.encoders.layers import LinearNorm
from stages.encoders.pyramid_network import PyramidNetwork
from stages.geometry.neighbours import nearest
from stages.geometry.voxels import InputSpec, Voxels, voxel_tiles


@given(
    st.integers(1, 400),
    st.integers(1, 200),
    st.integers(1, 20),
    st.sampled_from([np.inf, 0.3]),
    st.integers(0, 2**32),
)
def test_the_search_in_torch_finds_what_the_k_d_tree_finds(count, asked, k, radius, seed):
    rng = np.random.default_rng(seed)
    # Clusters far apart and far from the origin, as the crops of a batch are.
    points, queries = (
        rng.normal(size=(n, 3)) + 4096 * rng.integers(5, 8, (n, 1)) for n in (count, asked)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "QUERIES_AT_ONCE", 16)
        patch.setattr(search, "PAIRS_AT_ONCE", 500)
        found = search.nearest_tensors(torch.tensor(points), torch.tensor(queries), k, radius)
    assert np.array_equal(found, nearest(points, queries, k, radius))


def test_among_equal_distances_any_neighbour_will_do():
    points = np.random.default_rng(0).integers(0, 20, (6000, 3)).astype(np.float32)
    rows = search.nearest_tensors(torch.tensor(points), torch.tensor(points), 12).numpy()
    distances = np.linalg.norm(points[rows] - points[:, None], axis=2)
    assert np.allclose(distances, KDTree(points).query(points, 12)[0])


def test_a_small_crop_is_encoded_alike_alone_and_in_a_batch():
    torch.manual_seed(0)
    rng, encoder = (
        np.random.default_rng(0),
        PyramidNetwork(4, Levels(widths=[8] * 4, depths=[1] * 4, feature_size=8)).eval(),
    )
    clouds = [rng.uniform(0, 12, (n, 3)).astype("f4") for n in (60, 300)]
    crops = [
        Voxels(c, rng.normal(size=(len(c), 4)).astype("f4"), nearest(c, c, 12)) for c in clouds
    ]
    with torch.no_grad():
        alone, together = encoder(encoder.prepare(crops[:1])), encoder(encoder.prepare(crops))
    torch.testing.assert_close(alone, together[:60])


def test_folding_the_norm_into_the_linear_layer_changes_nothing():
    torch.manual_seed(0)
    layer, x = LinearNorm(5, 7, gain=0.3), torch.randn(50, 5) * 3 + 1
    layer(x)
    with torch.no_grad():
        torch.testing.assert_close(layer.eval()(x), layer[1](layer[0](x)))


def test_the_network_gives_the_same_features_piece_by_piece(monkeypatch):
    xyz = np.random.default_rng(0).uniform(0, [30, 30, 3], (1500, 3))
    spec = InputSpec(1, ())
    voxels = next(voxel_tiles(Cloud(xyz), spec, 10**6)).voxels
    network = PyramidNetwork(spec.width, Levels()).eval()
    whole = network(network.prepare([voxels]))
    monkeypatch.setattr("stages.encoders.pyramid_network.ROWS_AT_ONCE", 100)
    torch.testing.assert_close(network.encode(voxels)[0], whole)
