"""The RBM in plain float64 NumPy, straight from its equations. Parameters are (W, b, c, sigma)."""

import itertools

import numpy as np
from scipy.special import expit, logsumexp

EPS = 1e-8


def random_parameters(rng, visible=4, hidden=3, spread=0.7, gaussian=True):
    shapes = (visible, hidden), visible, hidden
    sigma = rng.uniform(0.5, 2, visible) if gaussian else np.ones(visible)
    return *(spread * rng.standard_normal(shape) for shape in shapes), sigma


def states(count):
    return np.array(list(itertools.product([0.0, 1.0], repeat=count)))


def hidden_distribution(W, b, c, sigma):
    """Every h, its probability, and log Z."""
    H = states(len(c))
    logs = H @ c + ((b / sigma + H @ W.T) ** 2).sum(axis=1) / 2
    log_z = logsumexp(logs) + np.log(np.sqrt(2 * np.pi) * sigma).sum()
    return H, np.exp(logs - logsumexp(logs)), log_z


def log_likelihoods(W, b, c, sigma, V):
    """The model as a mixture of Gaussians, one for each h."""
    H, p, _ = hidden_distribution(W, b, c, sigma)
    z = (V[:, None] - b - sigma * (H @ W.T)) / sigma
    return logsumexp((-(z**2) / 2 - np.log(np.sqrt(2 * np.pi) * sigma)).sum(axis=2), b=p, axis=1)


def reconstruction_error(W, b, c, sigma, V):
    return np.mean((V - b - sigma * ((c + V / sigma @ W > 0) @ W.T)) ** 2)


def gibbs_step(W, b, c, sigma, U, rng):
    """P, and then X and Q after one step."""
    P = expit(c + U @ W)
    H = (rng.random(P.shape) < P).astype(float)
    X = b / sigma + H @ W.T + rng.standard_normal(U.shape)
    return P, X, expit(c + X @ W)


def cd(W, b, c, sigma, U, P, X, Q, rate):
    return (
        W + rate * (U.T @ P / len(U) - X.T @ Q / len(X)),
        b + rate * (U.mean(axis=0) - X.mean(axis=0)) / sigma,
        c + rate * (P.mean(axis=0) - Q.mean(axis=0)),
    )


def aux_ml(W, b, c, sigma, U, P, X, Q, gamma):
    beta, squares = (W.size + b.size + c.size) ** -gamma, X**2
    gradient = U.T @ P / len(U) - X.T @ Q / len(X)
    return (
        W + beta * gradient / (squares.T @ Q / len(X) + EPS),
        b + beta * sigma * (U.mean(axis=0) - X.mean(axis=0)) / (squares.mean(axis=0) + EPS),
        c + beta * np.log((P.mean(axis=0) + EPS) / (Q.mean(axis=0) + EPS)),
    )


def curvature(A):
    return np.divide(np.tanh(A / 2), 2 * A, out=np.full_like(A, 0.25), where=A != 0)


def aux_recon(W, b, c, sigma, U, draw, gamma):
    beta_v, beta_h = (len(c) + 1) ** -gamma, (len(b) + 1) ** -gamma
    A = c + U @ W
    P, L = expit(A), curvature(A)
    H = draw(P).astype(float)
    R, D = U - b / sigma - H @ W.T, H - P
    return (
        W + (R.T @ H + U.T @ D) / (H.sum(axis=0) / beta_v + (U**2).T @ L / beta_h),
        b + beta_v * sigma * R.mean(axis=0),
        c + beta_h * D.sum(axis=0) / L.sum(axis=0),
    )
