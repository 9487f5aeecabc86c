"""The spread and the direction of each neighbourhood, in closed form.

LAPACK, called once for each 3 × 3 matrix, takes several times as long.
"""

import math

import numpy as np

from stages.runtime.compiled import compiled
from stages.runtime.threads import in_pieces

ROWS_AT_ONCE = 16384
LEAST_VARIANCE = 1e-6
Triple = tuple[float, float, float]
Symmetric = tuple[float, float, float, float, float, float]
"""A 3 × 3 matrix as xx, yy, zz, xy, yz and zx."""


def principal_axes(xyz: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each neighbourhood's (V, 3) spreads, least first, and (V, 3, 2) the axes of the least
    and of the greatest.

    Where two spreads are equal their axes are undefined, and fade to zero.
    """
    spreads = np.empty((len(neighbours), 3), np.float32)
    axes = np.empty((len(neighbours), 3, 2), np.float32)
    points = np.ascontiguousarray(xyz, np.float32)
    rows = np.ascontiguousarray(neighbours, np.int32)
    in_pieces(lambda at: _fill(points, rows[at], spreads[at], axes[at]), len(rows), ROWS_AT_ONCE)
    return spreads, axes


def normal_products(spreads: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the (V, 6) outer products of the normals, which fade where there is no surface.

    A normal's sign is arbitrary. Its outer product has none.
    """
    normal = axes[:, :, 0]
    outer = np.column_stack([normal**2, 2**0.5 * normal * normal[:, [1, 2, 0]]])
    return outer * (1 - spreads[:, :1] / spreads[:, 1:2])


@compiled
def _fill(xyz: np.ndarray, neighbours: np.ndarray, spreads: np.ndarray, axes: np.ndarray) -> None:
    for i in range(len(neighbours)):
        matrix = _covariances(xyz, neighbours, i)
        variances = _eigenvalues(matrix)
        least, most = _eigenvector(matrix, variances[0]), _eigenvector(matrix, variances[2])
        for axis in range(3):
            spreads[i, axis] = math.sqrt(max(variances[axis], LEAST_VARIANCE))
            axes[i, axis, 0], axes[i, axis, 1] = least[axis], most[axis]


@compiled
def _covariances(xyz: np.ndarray, neighbours: np.ndarray, i: int) -> Symmetric:
    first, share = neighbours[i, 0], 1 / neighbours.shape[1]
    sx = sy = sz = xx = yy = zz = xy = yz = zx = 0.0
    for j in range(1, neighbours.shape[1]):
        row = neighbours[i, j]
        x = np.float64(xyz[row, 0] - xyz[first, 0])
        y = np.float64(xyz[row, 1] - xyz[first, 1])
        z = np.float64(xyz[row, 2] - xyz[first, 2])
        sx, sy, sz, xx, yy, zz = sx + x, sy + y, sz + z, xx + x * x, yy + y * y, zz + z * z
        xy, yz, zx = xy + x * y, yz + y * z, zx + z * x
    mx, my, mz = sx * share, sy * share, sz * share
    return (
        xx * share - mx * mx,
        yy * share - my * my,
        zz * share - mz * mz,
        xy * share - mx * my,
        yz * share - my * mz,
        zx * share - mz * mx,
    )


@compiled
def _eigenvalues(matrix: Symmetric) -> Triple:
    """Return the eigenvalues, least first, as the roots of the characteristic cubic."""
    a, b, c, d, e, f = matrix
    mean = (a + b + c) / 3
    a, b, c = a - mean, b - mean, c - mean
    scale = math.sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6) + 1e-30
    determinant = a * (b * c - e * e) - d * (d * c - e * f) + f * (d * e - b * f)
    cosine = math.cos(math.acos(min(max(determinant / (2 * scale**3), -1.0), 1.0)) / 3)
    most = 2 * scale * cosine
    least = -scale * (cosine + math.sqrt(max(3 - 3 * cosine * cosine, 0.0)))
    return mean + least, mean - least - most, mean + most


@compiled
def _eigenvector(matrix: Symmetric, value: float) -> Triple:
    """Return the eigenvector of an eigenvalue.

    Each column of the adjugate of A - λI is a multiple of it; the longest is surest.
    """
    a, b, c, d, e, f = matrix
    noise = 1e-6 * (a + b + c) ** 2 + 1e-30
    a, b, c = a - value, b - value, c - value
    xx, yy, zz = b * c - e * e, a * c - f * f, a * b - d * d
    xy, yz, zx = e * f - d * c, d * f - a * e, d * e - b * f
    x, y, z = (xx, xy, zx) if abs(xx) >= abs(yy) else (xy, yy, yz)
    if abs(zz) > max(abs(xx), abs(yy)):
        x, y, z = zx, yz, zz
    length = max(math.sqrt(x * x + y * y + z * z), noise)
    return x / length, y / length, z / length
