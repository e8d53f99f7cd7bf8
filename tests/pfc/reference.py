"""A brute-force implementation of the criterion, and factories of designs."""

from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.stats import entropy

from howsaid.pfc.design import ClassLabels, Design


def compute_distances(values):
    """Return the distance of every pair, or NaN if a value is missing."""
    values = np.asarray(values, float).reshape(len(values), -1)
    return pdist(np.where(np.isfinite(values), values, np.nan))


def find_same_class_pairs(labels):
    return np.array([a == b and a != -1 for a, b in combinations(labels, 2)], bool)


def compute_histogram(distances, edges):
    return np.bincount(
        np.searchsorted(edges, distances[~np.isnan(distances)]), minlength=len(edges) + 1
    )


def compute_symmetric_kl(same, different):
    p, q = same + 0.5, different + 0.5
    return (entropy(p, q) + entropy(q, p)) / 2


def compute_width_score(values, near, far, bins):
    distances = compute_distances(values)
    limits = 0, np.nanmax(distances)
    return compute_symmetric_kl(
        *(np.histogram(distances[kind], bins, limits)[0] for kind in (near, far))
    )


def create_design(speakers, prosody, content=None):
    def encode_labels(cells):
        return ClassLabels.from_cells(pd.Series(cells).astype(str))

    ids = [f"u{number:05}" for number in range(len(prosody))]
    content = None if content is None else encode_labels(content)
    return Design(ids, encode_labels(speakers), encode_labels(prosody), content)


def create_balanced_design(speaker_count=8, class_count=2, phrase_count=3, take_count=1):
    cells = product(
        range(speaker_count), range(class_count), range(phrase_count), range(take_count)
    )
    return create_design(*np.array(list(cells)).T[:3])
