"""What a class's name says: it looks like, or lies among, the seen classes with similar names."""

import numpy as np
from scipy.special import softmax

from stages.geometry.segments import segment_means
from stages.zero_shot.view import View, unit_rows

CONTEXT_HOPS = 20


def word_affinity(vectors: np.ndarray, seen_count: int) -> np.ndarray:
    """(unseen, seen) cosines, standardised, since each source of vectors has its own scale."""
    units = unit_rows(vectors)
    cosines = units[seen_count:] @ units[:seen_count].T
    cosines -= cosines.mean(axis=1, keepdims=True)
    return cosines / (cosines.std() + np.float32(1e-6)) if cosines.size else cosines


def word_context(view: View, affinity: np.ndarray) -> np.ndarray:
    """(V, unseen) how much each voxel's surroundings look like the classes near each name."""
    return view.spread(np.einsum("uc,vc->vu", affinity, view.resemblance), CONTEXT_HOPS)


def word_fit(context: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """(V, unseen) shares. What is left over goes to a class that no name describes."""
    scores = segment_means(context, regions)
    return softmax(np.pad(scores, ((0, 0), (0, 1))), axis=1)[:, :-1].take(regions, axis=0)
