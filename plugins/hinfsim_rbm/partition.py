"""The partition function and samples: exact for few hidden units, and by annealing for many."""

import attrs
import numpy as np

from hinfsim import Array

from .machine import GaussianMachine, Machine, blocks, draw_bits

EXACT_HIDDEN = 16  # Up to here, every hidden state is enumerated.
CHAINS = 128
FEWEST_EFFECTIVE_CHAINS = 8
PARTING_STEPS = 20  # Gibbs steps for two copies of one chain to go their own ways.


@attrs.frozen(eq=False)
class Survey:
    """What a search of the hidden states found."""

    log_z: float
    error: float  # The standard error of log_z: 0 if it is exact, and infinite if unknown.
    H: Array  # Draws of h.


def enumerate_states(machine: Machine, rng: np.random.Generator, draws: int = CHAINS) -> Survey:
    machine, hidden = machine.in_float64(), len(machine.c)
    states = (np.arange(2**hidden)[:, None] >> np.arange(hidden) & 1).astype(bool)
    logs = np.hstack([machine.log_hidden(H, machine.drive(H)) for H in blocks(states, machine)])
    weights = np.exp(logs - logs.max())
    H = rng.choice(states, draws, p=weights / weights.sum())
    return Survey(float(logs.max() + np.log(weights.sum())), 0.0, H)


def anneal(machine: Machine, rng: np.random.Generator, steps: int, draws: int = CHAINS) -> Survey:
    """Annealed importance sampling (Neal, 2001), from uniform h to the machine.

    On the way, as t goes from 0 to 1, the couplings are t·W.
    """
    chains, pull = max(draws, CHAINS), machine.offset @ machine.W

    def biased(t: float) -> Machine:
        # For Gaussian units, this bias makes log p(h) the target's times t². With t·c, the bias
        # would outweigh the couplings that it balances until the very end.
        is_gaussian = isinstance(machine, GaussianMachine)
        c = t * t * (machine.c + pull) - t * pull if is_gaussian else t * machine.c
        return attrs.evolve(machine, c=c)

    H = rng.random((chains, len(machine.c))) < 0.5
    before = biased(0.0)
    uniform = before.in_float64().log_hidden(H, np.zeros((chains, len(machine.b))))
    logs = uniform + len(machine.c) * np.log(2)
    for step in range(1, steps + 1):
        t, drive = step / steps, machine.drive(H)
        now = biased(t)
        logs += now.log_hidden(H, t * drive) - before.log_hidden(H, (step - 1) / steps * drive)
        P = now.encode(t * now.draw(t * drive, rng).U)
        H, before = draw_bits(P, rng), now

    weights = np.exp(logs - logs.max())
    # When a few chains hold all the weight, their spread says nothing about what was missed.
    is_sound = weights.sum() ** 2 / np.square(weights).sum() >= FEWEST_EFFECTIVE_CHAINS
    error = weights.std(ddof=1) / weights.mean() / np.sqrt(chains) if is_sound else np.inf

    # Chains freeze into modes in the wrong proportions, which their weights put right.
    H = rng.choice(H, draws, p=weights / weights.sum()) if is_sound else H[:draws]
    for _ in range(PARTING_STEPS):
        H = draw_bits(machine.encode(machine.draw(machine.drive(H), rng).U), rng)
    return Survey(float(logs.max() + np.log(weights.mean())), float(error), H)
