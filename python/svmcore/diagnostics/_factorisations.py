"""Factorisations in short steps. One call to LAPACK on a large matrix would not heed Ctrl-C."""

import math

import numpy as np

_ROWS_AT_ONCE = 1000
_PANEL = 64


def _tridiagonal(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The diagonal and the off-diagonal of a matrix similar to the symmetric A, which is used up.

    Each Householder reflection I - vvᵀ, with vᵀv = 2, takes A to A - vwᵀ - wvᵀ, where
    w = Av - (vᵀAv / 2) v. These changes are gathered for a panel of columns, and applied together.
    """
    diagonal, beside = [], []
    while len(A):
        width = min(_PANEL, len(A))
        V, W = np.zeros((2, width, len(A)))
        for j in range(width):
            column = A[j] - V[:, j] @ W - W[:, j] @ V
            diagonal.append(column[j])
            below, v = column[j + 1 :], V[j].copy()
            length = float(np.linalg.norm(below))
            if length < 1e-100:  # nothing to reflect, and its square might underflow
                beside.append(0.0)
                continue
            beside.append(length)  # its sign changes no eigenvalue
            v[j + 1 :] = below
            v[j + 1] += math.copysign(length, below[0])
            v /= math.sqrt(length * abs(v[j + 1]))
            w = A @ v - (W @ v) @ V - (V @ v) @ W
            V[j], W[j] = v, w - (v @ w / 2) * v
        left, right = np.vstack([V, W])[:, width:], np.vstack([W, V])[:, width:]
        A = A[width:, width:]
        for at in range(0, len(A), _ROWS_AT_ONCE):
            A[at : at + _ROWS_AT_ONCE] -= left[:, at : at + _ROWS_AT_ONCE].T @ right
    return np.array(diagonal), np.array(beside[:-1])


def eigenvalues(symmetric: np.ndarray) -> np.ndarray:
    """Smallest first."""
    if len(symmetric) <= _ROWS_AT_ONCE:
        return np.linalg.eigvalsh(symmetric)
    from scipy.linalg import eigvalsh_tridiagonal

    scale = np.abs(symmetric).max() or 1.0
    return np.asarray(
        scale * eigvalsh_tridiagonal(*_tridiagonal(symmetric / scale), lapack_driver="sterf")
    )


def row_blocks(X: np.ndarray) -> list[np.ndarray]:
    """Views of X, on each of which a product or a factorisation is quick."""
    step = max(2 * _ROWS_AT_ONCE**2 // X.shape[1], 1)
    return [X[at : at + step] for at in range(0, len(X), step)]


def triangular_factor(tall: np.ndarray) -> np.ndarray:
    """R of tall = QR."""
    R = tall[:0]
    for block in row_blocks(tall):
        R = np.asarray(np.linalg.qr(np.vstack([R, block]), mode="r"))
    return R
