"""Neighbour search where the network runs, so that a GPU does not wait for a k-d tree."""

import math

import numpy as np
import torch
from torch import Tensor

from stages.geometry.neighbours import nearest
from stages.runtime.device import to_device

QUERIES_AT_ONCE = 2048
PAIRS_AT_ONCE = 2**25
MORTON_BITS = 16


def nearest_on(
    device: torch.device, points: np.ndarray, queries: np.ndarray, k: int, radius: float = math.inf
) -> np.ndarray:
    """Return what `geometry.neighbours.nearest` does, searching on the device."""
    if device.type == "cpu":
        return nearest(points, queries, k, radius)
    found = nearest_tensors(to_device(points, device), to_device(queries, device), k, radius)
    return found.cpu().numpy()


def nearest_tensors(points: Tensor, queries: Tensor, k: int, radius: float = math.inf) -> Tensor:
    """Return the (Q, k) nearest rows, by an exact search in plain torch.

    Each compact group of queries meets only the points that could be nearer than the k that it has
    already found.
    """
    points, queries, count = points.double(), queries.double(), min(k, len(points))
    rows = torch.empty(len(queries), count, dtype=torch.long, device=points.device)
    for group in _morton_order(queries).split(QUERIES_AT_ONCE):
        own = queries[group]
        candidates = torch.arange(len(points), device=points.device)
        if len(points) > 2 * QUERIES_AT_ONCE + count:
            gaps = (points - points.clamp(own.amin(0), own.amax(0))).norm(dim=1)
            # Each query's k-th distance among any points bounds the true one.
            centred = (points - own.mean(0)).norm(dim=1)
            some = centred.topk(QUERIES_AT_ONCE + count, largest=False).indices
            reach = _closest(points[some], own, count)[0][:, -1].max()
            candidates = candidates[gaps <= reach * (1 + 1e-9)]
        distances, found = _closest(points[candidates], own, count)
        rows[group] = candidates[found].where(distances < radius, len(points))
    missing = rows[:, -1:] if math.isinf(radius) else torch.full_like(rows[:, -1:], len(points))
    return torch.cat([rows, missing.expand(-1, k - count)], dim=1)


def _closest(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the (Q, k) distances and rows, by comparing every pair."""
    found = []
    for piece in queries.split(max(PAIRS_AT_ONCE // len(points), 1)):
        squares = piece.new_zeros(len(piece), len(points))
        for own, other in zip(piece.T, points.T, strict=True):
            squares += (own[:, None] - other).square_()
        found.append(squares.topk(k, largest=False))
    return torch.cat([f.values for f in found]).sqrt_(), torch.cat([f.indices for f in found])


def _morton_order(points: Tensor) -> Tensor:
    """Return a (N,) order in which neighbouring rows are mostly near each other."""
    cells = points - points.amin(0)
    cells = (cells * ((2**MORTON_BITS - 1) / cells.max().clamp(min=1e-12))).long()
    bits = torch.arange(MORTON_BITS, device=points.device)
    places = bits * cells.shape[1] + torch.arange(cells.shape[1], device=points.device)[:, None]
    return ((cells[:, :, None] >> bits & 1) << places).sum((1, 2)).argsort()
