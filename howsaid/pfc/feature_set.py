"""Named scalar and vector features of a set of utterances."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """Feature values. A value that is not finite is missing.

    Attributes:
        names: The names of the scalars, then of the vectors. Feature indices refer to this list.
        scalars: (utterances, scalars) array.
        vectors: One (utterances, length) array per vector feature.
        is_standardized: Whether the vectors are standardized, so that a subset of the rows must
            be standardized again.
    """

    names: list[str]
    scalars: np.ndarray
    vectors: list[np.ndarray]
    is_standardized: bool = False

    @classmethod
    def from_columns(cls, columns: Mapping[str, np.ndarray]) -> FeatureSet:
        """Combine (utterances,) and (utterances, length) `columns`. Length 1 gives a scalar."""
        row_count = len(next(iter(columns.values())))
        scalars = {
            name: values.ravel() for name, values in columns.items() if values.size == row_count
        }
        vectors = {name: values for name, values in columns.items() if name not in scalars}
        matrix = np.array(list(scalars.values())).reshape(-1, row_count).T
        return cls([*scalars, *vectors], matrix, list(vectors.values()))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def utterance_count(self) -> int:
        return len(self.scalars)

    @property
    def scalar_count(self) -> int:
        return self.scalars.shape[1]

    def get_values(self, index: int) -> np.ndarray:
        """Return the (utterances,) or (utterances, length) values of the feature at `index`."""
        if index < self.scalar_count:
            return self.scalars[:, index]
        return self.vectors[index - self.scalar_count]

    def count_missing_values(self) -> np.ndarray:
        """Return the number of utterances without a value, for each feature."""
        vector_counts = [(~find_finite_rows(vector)).sum() for vector in self.vectors]
        return np.append((~np.isfinite(self.scalars)).sum(axis=0), vector_counts).astype(int)

    def select_rows(self, rows: np.ndarray) -> FeatureSet:
        """Return the features of the utterances that the mask or indices `rows` select."""
        vectors = [vector[rows] for vector in self.vectors]
        if self.is_standardized:
            vectors = [standardize_columns(vector) for vector in vectors]
        return replace(self, scalars=self.scalars[rows], vectors=vectors)

    def select_features(self, indices: np.ndarray | list[int]) -> FeatureSet:
        """Return the features at `indices`."""
        columns = {self.names[index]: self.get_values(index) for index in indices}
        return replace(FeatureSet.from_columns(columns), is_standardized=self.is_standardized)

    def iterate_scalar_blocks(self, block_width: int) -> Iterator[np.ndarray]:
        """Yield the scalars in blocks of `block_width` columns, to bound temporary memory."""
        for start in range(0, self.scalar_count, block_width):
            yield self.scalars[:, start : start + block_width]


def find_finite_rows(vectors: np.ndarray) -> np.ndarray:
    """Return the mask of the rows of `vectors` that have no missing value."""
    return np.isfinite(vectors).all(axis=1)


def standardize_columns(
    values: np.ndarray, fit_rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Scale each column of `values` by its mean and std in `fit_rows`. Missing values become NaN.

    >>> standardize_columns(np.array([[1, 5], [3, 5], [np.inf, 5]])).tolist()
    [[-1.0, 0.0], [1.0, 0.0], [nan, 0.0]]
    """
    values = np.where(np.isfinite(values), values, np.nan).astype(float)
    fit_values = values[fit_rows]
    counts = np.isfinite(fit_values).sum(axis=0).clip(min=1)
    mean = np.nansum(fit_values, axis=0) / counts
    std = np.sqrt(np.nansum((fit_values - mean) ** 2, axis=0) / counts)
    # A constant column's std is the rounding error of its mean.
    is_varying = std > 1e-12 * np.abs(mean)
    return ((values - mean) / np.where(is_varying, std, np.inf)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class SortedScalars:
    """Scalar features in ascending order, with missing values last, as infinity.

    Attributes:
        values: (features, utterances) sorted values.
        order: (features, utterances) utterance index of each value.
        finite_counts: (features,) number of values that are not missing.
    """

    values: np.ndarray
    order: np.ndarray
    finite_counts: np.ndarray

    @classmethod
    def from_block(cls, block: np.ndarray) -> SortedScalars:
        """Sort each column of the (utterances, features) `block`."""
        rows = np.array(block.T, float, order="C")
        is_finite = np.isfinite(rows)
        # NumPy's vectorized sort falls back to a scalar one on NaN.
        rows[~is_finite] = np.inf
        order = rows.argsort(axis=1)
        rows.sort(axis=1)
        return cls(rows, order, is_finite.sum(axis=1))
