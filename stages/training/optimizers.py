"""From settings to optimisers and their learning rate."""

import torch
from torch import Tensor, nn

from stages.config.sections import Training
from stages.training.muon import Muon

WARM_UP, DECAY = 0.05, 0.7
TENFOLD_DECAY_STEPS = 75_000
MUON_MIN_WIDTH = 24


def make_optimizers(network: nn.Module, options: Training) -> list[torch.optim.Optimizer]:
    rate, decay = options.learning_rate, options.weight_decay
    if options.optimizer == "sgd":
        return [
            torch.optim.SGD(
                network.parameters(), rate, momentum=options.momentum, weight_decay=decay
            )
        ]
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for weights in network.parameters():
        wide = weights.ndim == 2 and min(weights.shape) >= MUON_MIN_WIDTH
        (matrices if wide and options.optimizer == "muon" else others).append(weights)
    adam = torch.optim.AdamW(others, rate, weight_decay=decay, fused=True)
    return [adam, Muon(matrices, rate, decay)] if matrices else [adam]


def learning_rate(options: Training, step: int) -> float:
    done = step / options.steps
    factor = {
        "trapezoid": min((step + 1) / options.steps / WARM_UP, (1 - done) / DECAY, 1),
        "constant": 1,
        "polynomial": (1 - done) ** 0.9,
        "exponential": 0.1 ** (step / TENFOLD_DECAY_STEPS),
    }
    return options.learning_rate * factor[options.schedule]
