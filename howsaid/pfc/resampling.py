"""Label permutations for the threshold, and partitions of the speakers."""

from dataclasses import dataclass

import numpy as np

from howsaid.pfc.design import ClassLabels, Design, combine_codes

# With 199, a score above the tenth highest has a p-value of at most 10/200.
PERMUTATION_COUNT = 199
HALF_COUNT = 50
SPEAKER_GROUP_COUNT = 4
# Below this share of permutable labels, permutations are so similar to the true labels that no
# feature could exceed the threshold.
MIN_MIXED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class PermutationScheme:
    """Permutes labels within each of `groups`, or between them if `permutes_groups`."""

    description: str
    groups: np.ndarray
    permutes_groups: bool = False

    def permute_labels(self, labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Return one permutation of `labels`, drawn from `generator`."""
        if self.permutes_groups:
            first_indices = np.unique(self.groups, return_index=True)[1]
            return generator.permutation(labels[first_indices])[self.groups]
        permuted = np.empty_like(labels)
        random_order = np.lexsort((generator.random(len(labels)), self.groups))
        permuted[np.argsort(self.groups, kind="stable")] = labels[random_order]
        return permuted


def compute_mixed_share(labels: np.ndarray, groups: np.ndarray) -> float:
    """Return the share of utterances whose group in `groups` has more than one of `labels`.

    >>> compute_mixed_share(np.array([0, 1, 0, 0]), np.array([0, 0, 1, 1]))
    0.5
    """
    first_indices = np.unique(combine_codes(groups, labels), return_index=True)[1]
    return float((np.bincount(groups[first_indices])[groups] > 1).mean())


def select_permutation_schemes(design: Design) -> list[PermutationScheme]:
    """Return schemes that preserve the association of speaker and content with the classes.

    If no single scheme preserves both in `design`, there is one for each, and the null
    distribution is that of their maximum.
    """
    labels, speakers, content = design.prosody.codes, design.speaker.codes, design.content
    if content:
        cells = combine_codes(speakers, content.codes)
        if compute_mixed_share(labels, cells) >= MIN_MIXED_SHARE:
            return [PermutationScheme("within speaker and content", cells)]
    if compute_mixed_share(labels, speakers):
        schemes = [PermutationScheme("within speaker", speakers)]
    else:
        schemes = [PermutationScheme("between whole speakers", speakers, permutes_groups=True)]
    if content and compute_mixed_share(labels, content.codes):
        schemes.append(PermutationScheme("within content", content.codes))
    return schemes


def draw_permuted_labels(design: Design) -> np.ndarray:
    """Return (schemes, PERMUTATION_COUNT, utterances) prosody codes for `design`."""
    generator, labels = np.random.default_rng(0), design.prosody.codes
    return np.array(
        [
            [scheme.permute_labels(labels, generator) for _ in range(PERMUTATION_COUNT)]
            for scheme in select_permutation_schemes(design)
        ]
    )


def assign_speaker_groups(speakers: ClassLabels) -> np.ndarray:
    """Return the cross-validation group of each utterance of `speakers`.

    Sorted speakers are assigned in serpentine order, which mixes the sexes whether ids alternate
    between them or list one first.

    >>> assign_speaker_groups(ClassLabels(list("abcdefghi"), np.arange(9))).tolist()
    [0, 1, 2, 3, 3, 2, 1, 0, 0]
    """
    cycle, offset = np.divmod(speakers.codes, SPEAKER_GROUP_COUNT)
    return np.where(cycle % 2, SPEAKER_GROUP_COUNT - 1 - offset, offset)


def draw_speaker_halves(speakers: ClassLabels) -> np.ndarray:
    """Return (HALF_COUNT, utterances) masks, each of a random half of `speakers`.

    A bootstrap would repeat speakers, and a clip has distance 0 from its copy.
    """
    generator, count = np.random.default_rng(1), len(speakers)
    masks = [generator.permutation(count) < (count + 1) // 2 for _ in range(HALF_COUNT)]
    return np.array(masks)[:, speakers.codes]
