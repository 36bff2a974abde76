"""Linear Gaussian models, with everything but their scales integrated out.

The model is y = X b + Z_1 u_1 + ... + noise, where b has independent normal priors and each u_k is
normal with a scale of its own. If the matrices Z_k Z_k' commute, as one always does and as those
of a balanced design do, then one rotation makes the rows independent given b, whatever the scales.
Rows with equal eigenvalues form a stratum and share their sums of squares. A node then costs one
weighted sum over the strata, and an elimination of b.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bench.posteriors.laws import NORMAL, Law
from bench.posteriors.quadrature import Conditional
from bench.problem import Array


class Normal(NamedTuple):
    mean: float
    sd: float


class Target(NamedTuple):
    """The quantity fixed' b + weight * (Z_1 u_1)[row]."""

    fixed: Sequence[float] | Array
    row: int = 0
    weight: float = 0.0


class LinearModel:
    def __init__(
        self,
        y: Array,
        design: Array,
        priors: Sequence[Normal],
        effects: Sequence[Array],
        targets: Mapping[str, Target],
    ) -> None:
        self.targets = targets
        basis, eigenvalues = common_eigenvectors(effects, len(y))
        spare = len(y) - basis.shape[1]
        # The part that no effect can explain is the last stratum. Measuring b from its best fit
        # there keeps the elimination from cancelling when the noise is tiny.
        rest = design - basis @ (basis.T @ design)
        rest *= np.linalg.norm(rest, axis=0) > 1e-9 * np.linalg.norm(design, axis=0)
        self.origin = np.linalg.lstsq(design, y, rcond=None)[0]
        shift, _, rank, _ = np.linalg.lstsq(rest, y - design @ self.origin, rcond=None)
        self.origin += shift
        residual = y - design @ self.origin
        left = (residual - basis @ (basis.T @ residual)) * (spare > rank)
        rest = np.column_stack([rest, left])
        rows = basis.T @ np.column_stack([design, residual])

        keys = np.log(eigenvalues + 1e-300).round(8)
        _, first, stratum = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        members = np.eye(len(first) + 1)[stratum.ravel()].T
        self.eigenvalues = np.vstack([eigenvalues[first], np.zeros(len(effects))])
        self.counts = members.sum(axis=1)
        self.counts[-1] = spare
        self.grams = np.einsum("sr,ri,rj->ijs", members, rows, rows, optimize=True)
        self.grams[..., -1] = rest.T @ rest
        self.loadings = {}
        for label, target in targets.items():
            loading = target.weight * basis[target.row]
            self.loadings[label] = (members @ (loading[:, None] * rows)).T, members @ loading**2

        means, sds = np.array(priors).T
        prior_rows = np.column_stack([np.eye(len(priors)), means - self.origin]) / sds[:, None]
        self.prior_gram = prior_rows.T @ prior_rows

    def given(self, noise: Array, *scales: Array) -> Conditional:
        variances = np.column_stack([noise, *scales]) ** 2
        loads = np.vstack([np.ones(len(self.counts)), self.eigenvalues.T])
        total = variances @ loads
        weights = 1 / total
        size = len(self.origin)
        system = self.grams @ weights.T + self.prior_gram[..., None]
        log_weight = np.log(total) @ self.counts
        for j in range(size):
            log_weight += np.log(system[j, j])
            system[j + 1 :, j + 1 :] -= system[j + 1 :, j, None] * (
                system[j, j + 1 :] / system[j, j]
            )
        log_weight += system[size, size]

        def law(label: str) -> Law:
            fixed, (cross, squares) = (
                np.array(self.targets[label].fixed, float),
                self.loadings[label],
            )
            # Given b, the quantity's mean is slopes' b + mean, in the measure from the origin.
            slopes = np.repeat(fixed[:, None], len(noise), axis=1)
            mean, variance = np.full(len(noise), fixed @ self.origin), np.zeros(len(noise))
            if self.targets[label].weight:
                share = variances[:, 1, None] * loads[1] * weights
                others = np.delete(variances, 1, axis=1) @ np.delete(loads, 1, axis=0)
                explained = cross @ share.T
                slopes -= explained[:size]
                mean += explained[size]
                variance += (share * others) @ squares
            for j in range(size):
                ratio = slopes[j] / system[j, j]
                mean += ratio * system[j, size]
                variance += ratio * slopes[j]
                slopes[j + 1 :] -= ratio * system[j, j + 1 : size]
            return Law(NORMAL, mean[:, None], variance[:, None])

        return Conditional(-log_weight[:, None] / 2, lambda: {x: law(x) for x in self.targets})


def common_eigenvectors(effects: Sequence[Array], rows: int) -> tuple[Array, Array]:
    """A basis of the effects' span, and each vector's eigenvalue in each Z Z'."""
    if not effects:
        return np.zeros((rows, 0)), np.zeros((0, 0))
    # Incommensurate weights keep different strata from sharing an eigenvalue of the sum.
    stacked = np.hstack([effect * np.pi**k for k, effect in enumerate(effects)])
    vectors, values, _ = np.linalg.svd(stacked, full_matrices=False)
    basis = vectors[:, values > 1e-11 * values[0]]
    roots = np.column_stack([np.linalg.norm(effect.T @ basis, axis=0) for effect in effects])
    return basis, np.where(roots > 1e-12 * values[0], roots**2, 0)
