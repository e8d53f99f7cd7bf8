"""Kernel ridge regression for several training sets that have most of their rows in common."""

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack


class SharedRidge:
    """Factorizes the shared rows once. A training set adds other rows through a Schur complement.

    No result for a training set depends on a row outside it.

    Args:
        kernel: A float32 Gram matrix with the shared rows first. Only its lower triangle is read.
        shared_labels: The (shared rows, outputs) float32 labels.
        penalties: For each row, what is added to the diagonal: the penalty over the row's weight.
    """

    def __init__(
        self, kernel: np.ndarray, shared_labels: np.ndarray, penalties: np.ndarray
    ) -> None:
        count = len(shared_labels)
        factor = linalg.cholesky(
            _add_to_diagonal(kernel[:count, :count], penalties[:count]),
            lower=True,
            overwrite_a=True,
            check_finite=False,
        )
        self.shared_labels = shared_labels
        self.inverse_factor, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
        self.whitened_labels = self.inverse_factor @ shared_labels
        self.cross = blas.strmm(1, self.inverse_factor, kernel[count:, :count].T, lower=True)
        self.schur = _add_to_diagonal(kernel[count:, count:], penalties[count:])
        self.schur -= self.cross.T @ self.cross
        self.other_predictions = self.cross.T @ self.whitened_labels

    def predict_held_out(self, groups: np.ndarray) -> np.ndarray:
        """Predict all rows from shared rows only: a shared row without those of its `groups`."""
        duals = self.inverse_factor.T @ self.whitened_labels
        predictions = self.shared_labels.copy()
        for group in np.unique(groups):
            indices = np.flatnonzero(groups == group)
            columns = self.inverse_factor[indices[0] :, indices]
            predictions[indices] -= np.linalg.solve(columns.T @ columns, duals[indices])
        return np.concatenate([predictions, self.other_predictions])

    def compute_duals(self, other_labels: list[np.ndarray]) -> np.ndarray:
        """Return the (rows, training sets × outputs) dual coefficients.

        Args:
            other_labels: For each training set, the float32 labels of the rows after the shared
                ones; NaN for a row that is not in that set.
        """
        other_duals = np.hstack([self._solve_other_rows(labels) for labels in other_labels])
        whitened = np.tile(self.whitened_labels, len(other_labels)) - self.cross @ other_duals
        return np.concatenate([self.inverse_factor.T @ whitened, other_duals])

    def _solve_other_rows(self, labels: np.ndarray) -> np.ndarray:
        duals, indices = np.zeros_like(labels), np.flatnonzero(~np.isnan(labels[:, 0]))
        if len(indices):
            matrix = self.schur[indices][:, indices]
            factor = linalg.cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)
            duals[indices] = linalg.cho_solve(factor, (labels - self.other_predictions)[indices])
        return duals


def add_gram_matrix(kernel: np.ndarray, features: np.ndarray, weight: float) -> None:
    """Add `weight` × the mean products of the rows of `features` to `kernel`'s lower triangle.

    Both are float32, and `kernel` is in Fortran order.
    """
    scale = weight / features.shape[1]
    blas.ssyrk(scale, features.T, beta=1, c=kernel, trans=True, lower=True, overwrite_c=True)


def create_kernel(row_count: int) -> np.ndarray:
    """Return the Gram matrix of the intercept's constant feature, for `row_count` rows."""
    return np.ones((row_count, row_count), np.float32, order="F")


def _add_to_diagonal(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    result = matrix.copy(order="F")
    result[np.diag_indices_from(result)] += values
    return result
