"""Time to a loss of 0.05 on the letters: auto-ehf beside tuned peers, from the same weights.

pip install torch jax optax torch-levenberg-marquardt
python tests/benchmarks/bench_peers.py [DEPTH ...]

Peers take all 26 rows at once, in float32. Each is tuned, over its settings and over squared error
or cross-entropy as its objective, on seeds that are not the timed ones. A cold start is a new
process, with its imports and compilation. Warm times are processor time. The process is held to
one core where the system allows.
"""

import functools
import itertools
import math
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET, SLOPE, MOST_STEPS, SEEDS = 0.05, 2.5, 3000, 20
OBJECTIVES = ["squares", "entropy"]


def scenario(depth, seed):
    from hinfsim import Scenario, Stop
    from hinfsim_data import Letters
    from hinfsim_resnet import Resnet

    return Scenario(
        dataset=Letters(),
        model=Resnet(depth=depth, width=5, slope=SLOPE),
        stop=Stop(epochs=1000, loss=TARGET),
        seed=seed,
        without=("trace", "checkpoint"),
    )


def problem(depth, seed):
    """The initial weights, layer by layer, and the rows."""
    import hinfsim

    run = hinfsim.start(scenario(depth, seed))
    rows = run.data.train
    arrays = [*run.model.split(run.weights), rows.inputs, rows.targets]
    *layers, X, Y = (array.astype("float32") for array in arrays)
    return [(W, None) if is_linear(n) else (W[:, 1:], W[:, 0]) for n, W in enumerate(layers)], X, Y


def is_linear(n):
    return n > 0 and n % 2 == 0


def logits(layers, z, sigmoid):
    """The residual network up to its last sigmoid, in JAX or PyTorch."""
    earlier = None
    for W, b in layers[:-1]:
        earlier, z = z, z @ W.T + earlier if b is None else sigmoid(SLOPE * (z @ W.T + b))
    W, b = layers[-1]
    return SLOPE * (z @ W.T + b)


# Each contestant sets a trial up, and returns a function that runs it and counts its epochs.


def whole_run(depth, seed):
    import hinfsim

    prepared = scenario(depth, seed)
    return lambda: result.epochs if (result := hinfsim.run(prepared)).loss <= TARGET else math.inf


def learning_alone(depth, seed):
    import hinfsim

    run = hinfsim.start(scenario(depth, seed))

    def train():
        losses = run.take(hinfsim.Span(26 * 100, True, TARGET))[1]
        return len(losses) if losses[-1] <= TARGET else math.inf

    return train


def rprop(first, growth, cut, largest):
    """iRprop-, which pauses a weight for one step after its gradient changes sign."""
    import jax.numpy as jnp
    import optax

    def update(slopes, state):
        sizes, signs = state
        agreement = signs * jnp.sign(slopes)
        factor = jnp.where(agreement > 0, growth, jnp.where(agreement < 0, cut, 1.0))
        sizes = jnp.clip(factor * sizes, 1e-6, largest)
        signs = jnp.where(agreement < 0, 0.0, jnp.sign(slopes))
        return -signs * sizes, (sizes, signs)

    return optax.GradientTransformation(lambda w: (0 * w + first, 0 * w), update)


@functools.cache
def jax_loop(method, objective):
    import jax
    import optax

    def losses(layers, X, Y):
        s = logits(layers, X, jax.nn.sigmoid)
        J = ((jax.nn.sigmoid(s) - Y) ** 2).sum()
        return J if objective == "squares" else optax.sigmoid_binary_cross_entropy(s, Y).sum(), J

    def train(layers, X, Y, settings):
        flat, unflatten = jax.flatten_util.ravel_pytree(layers)
        optimizer = (rprop if method == "rprop" else optax.adam)(**settings)
        gradient = jax.grad(lambda w: losses(unflatten(w), X, Y), has_aux=True)

        def step(carry):
            w, state, count, _ = carry
            slopes, J = gradient(w)
            change, state = optimizer.update(slopes, state)
            return w + change, state, count + 1, J

        def goes_on(carry):
            return (carry[3] > TARGET) & (carry[2] < MOST_STEPS)

        return jax.lax.while_loop(goes_on, step, (flat, optimizer.init(flat), -1, math.inf))[2:]

    return jax.jit(train)


def in_jax(method, given, objective, settings):
    import jax
    import jax.flatten_util

    loop, arguments = jax_loop(method, objective), jax.device_put((*given, settings))

    def train():
        count, J = jax.device_get(loop(*arguments))
        return int(count) if J <= TARGET else math.inf

    return train


def torch_network(layers):
    import torch

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            parts = [torch.tensor(part) for pair in layers for part in pair if part is not None]
            self.parts = torch.nn.ParameterList(parts)

        def forward(self, X):
            parts = iter(self.parts)
            pairs = [(next(parts), None if b is None else next(parts)) for _, b in layers]
            return logits(pairs, X, torch.sigmoid)

    torch.set_num_threads(1)
    return Network()


def torch_adam(given, objective, settings):
    import torch

    network, (X, Y) = torch_network(given[0]), map(torch.tensor, given[1:])
    betas = settings["b1"], settings["b2"]
    optimizer = torch.optim.Adam(network.parameters(), settings["learning_rate"], betas, fused=True)

    def train():
        for count in range(MOST_STEPS):
            s = network(X)
            loss = (s.sigmoid() - Y).square().sum()
            if loss <= TARGET:
                return count
            if objective == "entropy":
                loss = torch.nn.functional.binary_cross_entropy_with_logits(s, Y, reduction="sum")
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return math.inf

    return train


def levenberg_marquardt(given, objective, settings):
    import torch
    import torch_levenberg_marquardt as lm

    network, (X, Y) = torch_network(given[0]), map(torch.tensor, given[1:])
    trainer = lm.training.LevenbergMarquardtModule(
        torch.nn.Sequential(network, torch.nn.Sigmoid()),
        lm.loss.MSELoss(),
        lm.damping.StandardDampingStrategy(**settings),
        solve_method="cholesky",
    )

    def train():
        for count in range(1, 101):
            trainer.training_step(X, Y)
            with torch.no_grad():
                if (network(X).sigmoid() - Y).square().sum() <= TARGET:
                    return count
        return math.inf

    return train


def grid(**values):
    return [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]


RPROP = grid(
    first=[0.01, 0.1], growth=[1.1, 1.2, 1.4], cut=[0.5, 0.7], largest=[0.1, 0.3, 1.0, 3.0]
)
ADAM = grid(learning_rate=[0.01, 0.03, 0.1, 0.3], b1=[0.7, 0.9], b2=[0.8, 0.9, 0.99])
DAMPING = grid(starting_value=[1e-4, 1e-3, 1e-1], dec_factor=[0.1, 0.3], inc_factor=[3.0])

# A peer's function, its settings to try, and its seeds for tuning and for timing.
PEERS = {
    "Rprop, JAX": (functools.partial(in_jax, "rprop"), RPROP, 5, SEEDS),
    "Adam, JAX": (functools.partial(in_jax, "adam"), ADAM, 5, SEEDS),
    "Adam, PyTorch": (torch_adam, None, 0, 5),  # It takes the settings tuned just above.
    "torch-levenberg-marquardt": (levenberg_marquardt, DAMPING, 1, 5),
}


def tuned(peer, candidates, depth, seeds):
    problems = [problem(depth, 1000 + seed) for seed in range(seeds)]
    # Levenberg-Marquardt takes the root of a cross-entropy, whose slope at zero is infinite.
    objectives = OBJECTIVES[:1] if peer is levenberg_marquardt else OBJECTIVES
    choices = itertools.product(objectives, candidates)
    return min(choices, key=lambda c: statistics.median(peer(given, *c)() for given in problems))


def warm(contestants):
    """For each: trials that converged, and the medians of epochs and seconds. A miss is endless.

    They take turns on each seed, so that all meet the same machine.
    """
    results = {name: [] for name in contestants}
    for seed in range(SEEDS):
        for name, (set_up, seeds, repeats) in contestants.items():
            if seed < seeds:
                results[name].append(min(timed(set_up(seed)) for _ in range(repeats)))
    for name, trials in results.items():
        seconds, counts = zip(*trials, strict=True)
        converged = f"{sum(map(math.isfinite, counts))} of {len(counts)}"
        yield name, converged, statistics.median(counts), statistics.median(seconds)


def timed(train):
    started = time.process_time()
    count = train()
    return time.process_time() - started if count < math.inf else math.inf, count


def cold(function, *arguments, empty_cache=False):
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job")
        job.write_bytes(pickle.dumps((function, arguments)))
        environment = os.environ | ({"NUMBA_CACHE_DIR": folder} if empty_cache else {})
        started = time.perf_counter()
        subprocess.run([sys.executable, __file__, "--job", job], env=environment, check=True)
        return f"{time.perf_counter() - started:.1f}"


def race(depth, first_ever):
    alone, whole = "auto-ehf, learning alone", "auto-ehf, all of `hinfsim.run`"
    contestants = {
        alone: (functools.partial(learning_alone, depth), SEEDS, 5),
        whole: (functools.partial(whole_run, depth), SEEDS, 5),
    }
    notes = {
        alone: ("", ""),
        whole: (f"{cold(whole_run, depth, 0)} (first ever: {first_ever})", ""),
    }
    problems = [problem(depth, seed) for seed in range(SEEDS)]
    for name, (peer, candidates, tuning_seeds, seeds) in PEERS.items():
        if candidates:
            choice = tuned(peer, candidates, depth, tuning_seeds)
        set_up = functools.partial(trial, peer, problems, choice)
        contestants[name] = set_up, seeds, 5 if "JAX" in name else 1
        settings = ", ".join([choice[0], *(f"{key} {value}" for key, value in choice[1].items())])
        notes[name] = cold(peer, problems[0], *choice), settings
    rows = list(warm(contestants))
    for name, converged, epochs, seconds in rows:
        times = f"{1000 * seconds:.2f}", f"{seconds / rows[0][-1]:.1f}"
        print(
            f"| {depth} |", " | ".join([name, converged, f"{epochs:g}", *times, *notes[name]]), "|"
        )


def trial(peer, problems, choice, seed):
    return peer(problems[seed], *choice)


def main(arguments):
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    if arguments[:1] == ["--job"]:
        function, given = pickle.loads(Path(arguments[1]).read_bytes())
        function(*given)()
        return
    sys.stdout.reconfigure(line_buffering=True)
    first_ever = cold(whole_run, 5, 0, empty_cache=True)
    print("| Depth | Learner | Converged | Epochs | Warm, ms | Ratio | Cold, s | Tuned to |")
    print("|---" * 8 + "|")
    for depth in map(int, arguments or [5, 21]):
        race(depth, first_ever)


if __name__ == "__main__":
    main(sys.argv[1:])
