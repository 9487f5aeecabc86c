"""Each loss against a form that shares no code with it."""

import math
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, cosine
from torch.distributions import Bernoulli, Dirichlet, kl_divergence

from stages.config.sections import DecoderSettings
from stages.training.loop import train
from stages.zero_shot.calibration import dirichlet
from stages.zero_shot.synthesis import decoder_losses
from stages.zero_shot.synthesis.compositions import Compositions
from stages.zero_shot.synthesis.decoder import Decoder
from stages.zero_shot.synthesis.decoder_training import DecoderTrainer
from stages.zero_shot.synthesis.generator import Generator

seeds = st.integers(0, 2**32 - 1)


def normal(seed, *shape):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape))


def test_the_segmentation_loss_is_the_expected_cross_entropy():
    torch.manual_seed(0)
    alpha, labels = dirichlet.concentrations(normal(0, 6, 4)), torch.tensor([0, 1, 2, 3, 0, 1])
    sampled = -Dirichlet(alpha).sample((40000,))[:, range(6), labels].log().mean()
    assert dirichlet.segmentation_loss(alpha, labels) == pytest.approx(sampled.item(), abs=0.01)


@given(seeds, st.sampled_from([0.5, 3, 20]))
def test_the_divergence_loss_matches_torch_distributions(seed, spread):
    seen, unseen = dirichlet.concentrations(spread * normal(seed, 2, 5, 4))
    labels = torch.tensor([0, 1, 2, 3, 0])
    tempered = seen.sqrt()
    for row, label in enumerate(labels):
        tempered[row, label] = 1 + 1 / math.sqrt(seen[row, label])
    uniform = Dirichlet(torch.ones(4).double())
    expected = sum(kl_divergence(Dirichlet(a), uniform).mean() for a in (tempered, unseen))
    found = dirichlet.divergence_loss(seen.float(), labels, unseen.float())
    assert found == pytest.approx(expected.item(), rel=1e-4)


@given(seeds)
def test_the_binary_loss_is_a_bernoulli_likelihood_of_being_unseen(seed):
    logits, unseen = normal(seed, 6, 4), torch.tensor([True, False] * 3)
    u = 4 / (logits.exp().sum(1) + 4)
    found = dirichlet.binary_loss(dirichlet.uncertainty(dirichlet.concentrations(logits)), unseen)
    assert found == pytest.approx(-Bernoulli(u).log_prob(unseen.double()).mean().item())


def test_dynamic_calibration_by_hand():
    p = np.array([[0.6, 0.1, 0.3], [0.6, 0.1, 0.3], [0.4, 0.1, 0.5]])
    eta = np.array([0.9, 0.5, 0.1]) - 0.4
    assert dirichlet.calibrated(p, eta, 2).argmax(1).tolist() == [2, 0, 0]
    u = np.array([0.9, 0.2, 0.4, 0.7])
    assert dirichlet.reference_level(u, np.array([0, 2, 2, 3]), 2) == pytest.approx(0.5)
    assert dirichlet.reference_level(u, np.zeros(4), 2) is None


@given(seeds)
def test_the_discrepancy_matches_its_double_sums(seed):
    made, real = 3 * normal(seed, 2, 5, 3)

    def mean_kernel(first, second):
        pairs = product(first.tolist(), second.tolist(), (2, 5, 10, 20, 40, 80))
        return sum(math.exp(-(math.dist(a, b) ** 2) / (2 * sigma)) for a, b, sigma in pairs) / 25

    squared = mean_kernel(made, made) + mean_kernel(real, real) - 2 * mean_kernel(made, real)
    assert decoder_losses.discrepancy(made, real) == pytest.approx(math.sqrt(squared))


@given(seeds)
def test_the_contrastive_loss_is_info_nce(seed):
    made, real, others = normal(seed, 3, 4, 6)
    losses = []
    for query, positive in zip(made, real, strict=True):
        scores = [math.exp((1 - cosine(query, key)) / 0.5) for key in (positive, *others)]
        losses.append(-math.log(scores[0] / sum(scores)))
    assert decoder_losses.contrastive(made, real, others, 0.5) == pytest.approx(np.mean(losses))


def test_prototypes_are_the_means_of_separate_clusters():
    clusters = 30 * normal(0, 3, 1, 4) + normal(1, 3, 25, 4)
    offset = normal(2, 4)
    expected = np.mean([cosine(cluster.mean(0), offset) / 2 for cluster in clusters])
    assert decoder_losses.prototype_alignment(clusters.flatten(0, 1), offset) == pytest.approx(
        expected
    )


@given(seeds)
def test_the_relation_loss_compares_rows_of_distances(seed):
    means, vectors = normal(seed, 4, 3), normal(seed + 1, 4, 7)
    rows = zip(*(cdist(x, x, "sqeuclidean") for x in (means, vectors)), strict=True)
    assert decoder_losses.relation(means, vectors) == pytest.approx(
        sum(cosine(*r) / 2 for r in rows)
    )


def test_the_decoder_learns_each_class_and_trains_all_its_parts():
    torch.manual_seed(0)
    labels, centres = np.repeat([0, 1], 200), torch.tensor([[4.0, 0, 0], [0, 4, 0]])
    decoder = Decoder(torch.eye(3, 8), 3, "composition", prototypes=True)
    before = [weights.clone() for weights in decoder.parameters()]
    options = DecoderSettings(steps=500, points_per_class=32, learning_rate=0.001, text_masking=0)
    scenes = np.tile(np.float32([1, 1, -1]), (400, 1))
    trainer = DecoderTrainer(
        decoder, centres[labels] + torch.randn(400, 3), labels, scenes, 2, options
    )
    train(trainer, trainer.losses, options, 0, "decoder", None)

    classes = torch.arange(2)
    means = decoder(classes, torch.tensor(scenes[:2]), 200).mean(1) + decoder.offset(classes)
    assert (means - centres).norm(dim=1).max() < 2  # They lie 5.7 apart.
    assert not any(map(torch.equal, before, decoder.parameters()))


def test_the_decoder_is_one_layer_on_noise_joined_with_the_tuned_vector(monkeypatch):
    torch.manual_seed(0)
    decoder = Decoder(torch.randn(3, 8), 5, "composition", prototypes=False)
    labels, scenes, noise = torch.tensor([2, 0]), torch.randn(2, 3).sign(), torch.rand(2, 4, 300)
    monkeypatch.setattr(torch, "rand", lambda *_, **__: noise)
    monkeypatch.setattr(torch, "rand_like", torch.ones_like)  # Nothing is masked or dropped.
    text = decoder.vectors[labels] * decoder.scene(scenes).tanh()
    hidden = decoder.hidden(torch.cat([noise, text[:, None].expand(2, 4, 8)], dim=2))
    expected = decoder.output(2 * torch.nn.functional.leaky_relu(hidden, 0.2))
    assert torch.allclose(decoder(labels, scenes, 4), expected, atol=1e-5)


@pytest.mark.parametrize("trains", [True, False])
def test_the_offset_learns_only_if_it_is_asked_to(trains):
    options = DecoderSettings(steps=2, points_per_class=8, train_offset=trains)
    decoder = Generator(options, torch.eye(3, 8), torch.ones(3, 1, 3), torch.ones(3), 4).decoder
    before, labels = decoder.offset(torch.arange(3)), np.repeat([0, 1], 10)
    scenes = np.ones((20, 3), np.float32)
    trainer = DecoderTrainer(decoder, torch.randn(20, 4), labels, scenes, 2, options)
    train(trainer, trainer.losses, options, 0, "decoder", None)
    assert torch.equal(decoder.offset(torch.arange(3)), before) is not trains


def test_clean_crops_have_no_unseen_class_but_leave_each_class_some_features():
    of_bank = np.array([[1, -1, -1], [1, -1, 1], [1, 1, 1], [-1, 1, 1]])
    compositions = Compositions(of_bank, None, None)
    assert compositions.clean_rows(np.array([0, 0, 0, 1]), seen_count=2).tolist() == [0, 3]
