"""Each fast operator against the slow, literal form of its formula, gradients included."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from stages.config.sections import EncoderSettings
from stages.encoders.catalog import input_spec, make_encoder
from stages.encoders.neighbour_max import neighbour_max
from stages.encoders.paper.convolution import Neighbourhoods
from stages.encoders.paper.convpoint import ConvPointLayer, least_used_sample
from stages.encoders.paper.fkaconv import FKAConvLayer, quantised_sample
from stages.encoders.paper.kpconv import KPConvLayer, ball_neighbourhoods, kernel_points
from stages.geometry.neighbours import nearest

CPU = torch.device("cpu")


@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([torch.float32, torch.bfloat16]),
    st.sampled_from([50, 70000]),
)
def test_neighbour_max(seed, dtype, count):
    torch.manual_seed(seed)
    # Distinct values, so that each maximum has one place.
    rows = torch.randperm(count)[:50]
    values = torch.zeros(count, 3)
    values[rows] = torch.rand(50, 3).argsort(0) - 25.0
    values = values.to(dtype).requires_grad_()
    neighbours, weights = rows[torch.randint(50, (20, 5))], torch.randint(-3, 4, (20, 3)).to(dtype)
    fast, slow = neighbour_max(values, neighbours), values[neighbours].max(1).values
    assert torch.equal(fast, slow)
    assert torch.equal(neighbour_max(values.detach(), neighbours), slow)
    assert torch.equal(*(torch.autograd.grad(y, values, weights)[0] for y in (fast, slow)))


def convpoint_weights(layer, windows):
    def one(offsets):
        radius = max(offset.norm() for offset in offsets)
        inputs = [(offset / radius - layer.centres).flatten() for offset in offsets]
        return [layer.rest(layer.first(x).relu()).relu() / len(offsets) for x in inputs]

    return [one(offsets) for window in windows for offsets in window]


def fkaconv_weights(layer, windows):
    def normalised(x, norm):
        return (x - x.mean((0, 1))) / (
            x.var((0, 1), correction=0) + 1e-5
        ).sqrt() * norm.weight + norm.bias

    def with_maximum(x, w):
        return torch.cat([x, (w * x).max(1, keepdim=True).values.expand_as(x)], 2)

    result = []
    for offsets in windows:
        s = torch.sigmoid(layer.beta - layer.alpha * offsets.norm(dim=2, keepdim=True))
        w = offsets.shape[1] * s / (s.sum(1, keepdim=True) + 1e-6)
        h = normalised(layer.a(offsets / layer.radius), layer.a_norm).relu()
        g = normalised(layer.b(with_maximum(h, w)), layer.b_norm).relu()
        result += list(w * layer.c(with_maximum(g, w)).relu())
    return result


def kpconv_weights(layer, windows):
    def one(offset):
        return torch.stack(
            [(1 - (offset - point).norm() / 1.2).clamp(min=0) for point in layer.kernel]
        )

    return [[one(offset) for offset in offsets] for window in windows for offsets in window]


@pytest.mark.parametrize(
    ("kind", "literal"),
    [
        (ConvPointLayer, convpoint_weights),
        (FKAConvLayer, fkaconv_weights),
        (KPConvLayer, kpconv_weights),
    ],
)
def test_a_convolution_matches_its_formula(kind, literal):
    torch.manual_seed(0)
    sources = list(np.random.default_rng(0).uniform(0, 3, (2, 9, 3)))
    near = Neighbourhoods.nearest(sources, [cloud[:4] + 0.1 for cloud in sources], 5, CPU)
    layer, x = kind(3, 2), torch.randn(18, 3, requires_grad=True)
    layer(x, near)  # Moves FKAConv's running radius off 1.
    layer.eval()

    points = torch.tensor(np.concatenate(sources)).float()
    supports = points.view(2, 9, 3)[:, :4].flatten(0, 1) + 0.1
    a = literal(layer, (points[near.rows] - supports[:, None]).view(2, 4, 5, 3))
    kernels = layer.mix.weight.view(2, -1, 3).unbind(1)
    slow = torch.stack(
        [
            sum(
                w @ sum(a[q][j][m] * x[row] for j, row in enumerate(rows))
                for m, w in enumerate(kernels)
            )
            for q, rows in enumerate(near.rows)
        ]
    )
    fast, weights, inputs = layer(x, near), torch.randn(8, 2), [x, *layer.parameters()]
    assert slow.abs().max() > 1e-3
    torch.testing.assert_close(fast, slow, rtol=1e-3, atol=1e-5)
    with torch.no_grad():
        torch.testing.assert_close(layer(x, near), fast)
    gradients = (torch.autograd.grad(y, inputs, weights) for y in (fast, slow))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "channels", "classes", "counts"),
    [
        ("convpoint", ("color",), 13, [2_330_544, 1_677]),
        ("fkaconv", (), 21, [10_677_812, 1_365]),
        ("kpconv", (), 19, [18_321_408, 18_963]),
    ],
)
def test_parameter_counts_are_the_authors(name, channels, classes, counts):
    options = EncoderSettings(name=name)
    encoder = make_encoder(options, input_spec(options, 0.05, channels))
    assert [
        sum(p.numel() for p in m.parameters()) for m in (encoder, encoder.make_head(classes))
    ] == counts


def test_each_convpoint_pick_is_a_least_used_point():
    rng = np.random.default_rng(0)
    cloud = rng.random((200, 3))
    neighbours, uses = nearest(cloud, cloud, 8), np.zeros(200)
    for point in least_used_sample(neighbours, 120, rng):
        assert uses[point] == uses.min()
        uses[neighbours[point]] += 1
        uses[point] += 100


def test_fkaconv_sampling_favours_sparse_places_and_survives_copies():
    rng = np.random.default_rng(0)
    cloud = np.concatenate([np.zeros((900, 3)), rng.random((100, 3))])
    picked = quantised_sample(cloud, 250, rng)
    assert len(set(picked)) == 250
    assert (picked >= 900).sum() == 100


def test_kpconv_reaches_only_within_its_radius_with_spread_kernel_points():
    cloud = np.random.default_rng(0).uniform(0, 12, (300, 3))
    distances = ball_neighbourhoods([cloud], [cloud], CPU).offsets.norm(dim=2)
    within = (np.linalg.norm(cloud[:, None] - cloud, axis=2) <= 2.5).sum(axis=1)
    assert distances.shape[1] == int(np.percentile(within, 90))
    assert np.array_equal((distances < 100).sum(1), within.clip(max=distances.shape[1]))
    gaps = np.linalg.norm(kernel_points()[:, None] - kernel_points(), axis=2)
    assert gaps[0, 1:].mean() == pytest.approx(0.66 * 2.5)
    assert np.sort(gaps, axis=1)[:, 1].min() > 1.4
