"""The paper's network and filters in plain NumPy, written for reading and not for speed."""

import numpy as np


class Network:
    """Eq. 6 and 7. W[n] maps z[n] to z[n+1], with the bias in its first column if it has one."""

    def __init__(self, inputs, outputs, depth, width, slope=2.5, output="sigmoid", skip=True):
        self.L, self.slope = depth, slope
        self.layers = range(1, depth)
        self.residual = {n for n in range(3, depth - 1, 2) if skip}
        self.squashed = set(self.layers) - self.residual
        if output == "linear":
            self.squashed.remove(depth - 1)
        self.bias = {n: int(n not in self.residual) for n in self.layers}
        units = [None, inputs, *[width] * (depth - 2), outputs]
        self.shapes = {n: (units[n + 1], units[n] + self.bias[n]) for n in self.layers}
        self.size = sum(rows * columns for rows, columns in self.shapes.values())

    def split(self, weights):
        """Views of the flat weights (eq. 13)."""
        ends = np.cumsum([rows * columns for rows, columns in self.shapes.values()])
        parts = np.split(weights, ends[:-1])
        return {n: parts[n - 1].reshape(self.shapes[n]) for n in self.layers}

    def forward(self, W, sample):
        """Every layer's output z, and its input x with the leading 1 of a bias."""
        z, x = {1: sample}, {}
        for n in self.layers:
            x[n] = np.concatenate(([1.0], z[n])) if self.bias[n] else z[n]
            s = W[n] @ x[n]
            if n in self.residual:
                s = s + z[n - 1]
            z[n + 1] = 1 / (1 + np.exp(-self.slope * s)) if n in self.squashed else s
        return z, x

    def predict(self, weights, X):
        W = self.split(weights)
        return np.array([self.forward(W, sample)[0][self.L] for sample in X])

    def sensitivity(self, n, W, z, U):
        """∂z[L]/∂s of layer n, outputs by neurons, given U for the layers above (eq. 16 to 20)."""
        if n == self.L - 1:
            result = np.eye(len(z[self.L]))
        else:
            result = U[n + 1] @ W[n + 1][:, self.bias[n + 1] :]
        if n + 2 in self.residual:
            result = result + U[n + 2]
        if n in self.squashed:
            result = result * (self.slope * z[n + 1] * (1 - z[n + 1]))
        return result


def update_neuron(w, sigma, x, u, e, r, c, rho):
    """Eq. 37 and 40 to 42. Changes w, sigma and e in place."""
    psi = sigma @ x
    alpha, beta = x @ psi, u @ u
    g = u @ e / (r + alpha * beta)
    w += g * psi
    sigma[:] = (sigma - c * beta / (r + c * alpha * beta) * np.outer(psi, psi)) / rho
    e -= u * (alpha * g)


def guard(sigma, max_variance):
    """Halve each variance that is above the limit. Returns how many there were."""
    actions = 0
    for j in range(len(sigma)):
        if sigma[j, j] > max_variance:
            sigma -= np.outer(sigma[:, j], sigma[j, :]) / (2 * sigma[j, j])
            actions += 1
    return actions


class LocalFilter:
    """Fig. 5, or Fig. 4 if given the `samples` per epoch that its noise estimate needs."""

    def __init__(
        self, network, weights, gamma, epsilon0, rho=1.0, samples=None, max_variance=None,
        bernoulli=False,
    ):  # fmt: skip
        self.network, self.weights = network, weights.copy()
        self.gamma, self.rho, self.samples = gamma, rho, samples
        self.max_variance, self.bernoulli = max_variance, bernoulli
        self.W = network.split(self.weights)
        self.sigma = {
            n: np.tile(epsilon0 * np.eye(columns), (rows, 1, 1))
            for n, (rows, columns) in network.shapes.items()
        }
        self.k = self.guard_actions = 0
        self.noise = self.squared_errors = 0.0

    def step(self, sample, y):
        network, W, U = self.network, self.W, {}
        z, x = network.forward(W, sample)
        e = y - z[network.L]
        self.k += 1
        self.squared_errors += e @ e
        r, c = self.rho, 1 - 1 / self.gamma**2
        if self.samples:
            self.noise += (np.mean(e**2) - self.noise) / min(self.k, 10 * self.samples)
            r = self.noise = max(self.noise, 1e-12)
            c = max(1 - r / self.gamma**2, 0)
        for n in reversed(network.layers):
            U[n] = network.sensitivity(n, W, z, U)
            if self.bernoulli and n == network.L - 1:
                p = z[network.L]
                deviation = np.sqrt(np.maximum(np.maximum(p * (1 - p), e**2 / 4), 1e-4))
                e, U[n] = e / deviation, np.diag(network.slope * deviation)
            for i, sigma in enumerate(self.sigma[n]):
                update_neuron(W[n][i], sigma, x[n], U[n][:, i], e, r, c, self.rho)
                if self.max_variance:
                    self.guard_actions += guard(sigma, self.max_variance)


def jacobian(network, weights, sample):
    """The outputs and H, from the factors u and x of each neuron (eq. 14, 15, 31)."""
    W, U = network.split(weights), {}
    z, x = network.forward(W, sample)
    for n in reversed(network.layers):
        U[n] = network.sensitivity(n, W, z, U)
    return z[network.L], np.hstack([np.kron(U[n], x[n]) for n in network.layers])


def riccati(P, H, r, gamma_squared):
    """The gain and the next covariance, by the block Riccati equation (eq. 3, 5 and 23 to 25)."""
    I = np.eye(len(H))
    stacked = np.vstack([H, H])
    R = np.block([[r * I, 0 * I], [0 * I, -gamma_squared * I]]) + stacked @ P @ stacked.T
    gain = P @ H.T @ np.linalg.inv(r * I + H @ P @ H.T)
    return gain, P - P @ stacked.T @ np.linalg.solve(R, stacked @ P)
