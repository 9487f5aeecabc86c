"""The spread and the direction of each neighbourhood, in closed form.

LAPACK, called once for each 3 × 3 matrix, takes several times as long.
"""

import numpy as np

from stages.runtime.threads import threaded

ROWS_AT_ONCE = 8192
LEAST_VARIANCE = 1e-6


def principal_axes(xyz: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each neighbourhood's (V, 3) spreads, least first, and (V, 3, 2) the axes of the least
    and of the greatest.

    Where two spreads are equal their axes are undefined, and fade to zero.
    """
    spreads = np.empty((len(neighbours), 3), np.float32)
    axes = np.empty((len(neighbours), 3, 2), np.float32)
    coordinates = np.ascontiguousarray(xyz.T)

    def fill(start: int) -> None:
        piece = slice(start, start + ROWS_AT_ONCE)
        matrix = _covariances(coordinates, neighbours[piece].T.astype(np.intp, order="C"))
        variances = _eigenvalues(matrix)
        spreads[piece] = np.sqrt(np.maximum(variances, LEAST_VARIANCE)).T
        axes[piece, :, 0] = _eigenvector(matrix, variances[0]).T
        axes[piece, :, 1] = _eigenvector(matrix, variances[2]).T

    threaded(fill, range(0, len(neighbours), ROWS_AT_ONCE))
    return spreads, axes


def _covariances(coordinates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the (6, V) covariances xx, yy, zz, xy, yz and zx of (k, V) rows of (3, N) points."""
    offsets = coordinates.take(rows, axis=1)
    offsets -= offsets[:, :1].copy()
    offsets -= offsets.mean(axis=1, keepdims=True)
    x, y, z = offsets
    pairs = ((x, x), (y, y), (z, z), (x, y), (y, z), (z, x))
    return np.array([np.einsum("kv,kv->v", a, b) for a, b in pairs], np.float64) / len(rows)


def _eigenvalues(matrix: np.ndarray) -> np.ndarray:
    """Return the (3, V) eigenvalues, least first, as the roots of the characteristic cubic."""
    mean = matrix[:3].mean(axis=0)
    (a, b, c), (d, e, f) = matrix[:3] - mean, matrix[3:]
    scale = np.sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6) + 1e-30
    determinant = a * (b * c - e * e) - d * (d * c - e * f) + f * (d * e - b * f)
    angle = np.arccos(np.clip(determinant / (2 * scale * scale * scale), -1, 1)) / 3
    most, least = 2 * scale * np.cos(angle), 2 * scale * np.cos(angle + 2 * np.pi / 3)
    return mean + np.array([least, -least - most, most])


def _eigenvector(matrix: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Return the (3, V) eigenvectors of these eigenvalues.

    Each column of the adjugate of A - λI is a multiple of it; the longest is surest.
    """
    (a, b, c), (d, e, f) = matrix[:3] - value, matrix[3:]
    xx, yy, zz = b * c - e * e, a * c - f * f, a * b - d * d
    xy, yz, zx = e * f - d * c, d * f - a * e, d * e - b * f
    vector = np.where(np.abs(xx) >= np.abs(yy), [xx, xy, zx], [xy, yy, yz])
    vector = np.where(np.abs(zz) > np.maximum(np.abs(xx), np.abs(yy)), [zx, yz, zz], vector)
    noise = 1e-6 * matrix[:3].sum(axis=0) ** 2 + 1e-30
    return vector / np.maximum(np.sqrt(np.einsum("iv,iv->v", vector, vector)), noise)
