"""The RBM learners at the paper's size, through the command line, beside NumPy and learnergy.

python -m tests.benchmarks.bench_rbm [PYTHON_WITH_LEARNERGY]

Times on one thread are CPU time, and those on two are wall time.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import threadpoolctl
import tomli_w

import hinfsim
from tests.rbm import reference

ROWS, VISIBLE, HIDDEN = 5000, 1024, 512
STEPS = 50  # The interval of the traced loss, so that its cost is counted once.
CASES = {"cd": "cd", "aux-ml": "ml-scheduled", "aux-recon": "recon-scheduled"}

LEARNERGY = f"""
import time, timeit, torch
from learnergy.models.gaussian import GaussianRBM
torch.set_num_threads(1)
torch.set_flush_denormal(True)
rows = torch.utils.data.TensorDataset(torch.randn({ROWS}, {VISIBLE}), torch.zeros({ROWS}))
rbm = GaussianRBM({VISIBLE}, {HIDDEN}, learning_rate=1e-3, normalize=False)
for _ in range(2):
    step = timeit.Timer(lambda: rbm.fit(rows, {ROWS}, epochs=1), timer=time.process_time)
    print(min(step.repeat(4, number=1)))
    rbm.pseudo_likelihood = lambda samples: torch.zeros(())
"""


def best(work, repeat=3):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeat))


def command_line(case, steps, threads):
    """The seconds that one case of rbm-paper takes, and its process's peak bytes."""
    table = hinfsim.check("rbm-paper", overrides={"stop.steps": steps, "threads": threads})
    table |= table.pop("sweep")["cases"][case]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.toml").write_text(tomli_w.dumps(table))
        command = [sys.executable, "-m", "hinfsim", "run", "case.toml", "--json"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as child:
            wall = json.load(child.stdout)["seconds"]
            usage = os.wait4(child.pid, 0)[2]
    seconds = wall if threads > 1 else usage.ru_utime + usage.ru_stime
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def per_step(case, threads):
    short, _ = command_line(case, 1, threads)
    long, peak = command_line(case, 1 + STEPS, threads)
    return (long - short) / STEPS, peak


def plain_numpy(rng):
    V = np.repeat(rng.normal(0, 100, (50, VISIBLE)), ROWS // 50, axis=0)
    V += rng.normal(0, 0.1, V.shape)
    old = *(rng.uniform(-1, 1, n) for n in ((VISIBLE, HIDDEN), VISIBLE, HIDDEN)), np.ones(VISIBLE)

    def draw(P):
        return rng.random(P.shape) < P

    return {
        "cd": best(lambda: reference.cd(*old, V, *reference.gibbs_step(*old, V, rng), 1e-3)),
        "aux-ml": best(lambda: reference.aux_ml(*old, V, *reference.gibbs_step(*old, V, rng), 1)),
        "aux-recon": best(lambda: reference.aux_recon(*old, V, draw, 1)),
    }


def products_alone(rng):
    """The fewest dense float32 products that each rule needs."""
    U, W = rng.random((ROWS, VISIBLE), "f"), rng.random((VISIBLE, HIDDEN), "f")
    P, gram, out = rng.random((ROWS, HIDDEN), "f"), np.ones((HIDDEN, HIDDEN), "f"), W.copy()
    up = best(lambda: np.matmul(U, W, out=P), 9)
    across = best(lambda: np.matmul(U.T, P, out=out), 9)
    down = best(lambda: np.matmul(P, W.T, out=U), 9)
    decoder = best(lambda: np.matmul(W, np.matmul(P.T, P, out=gram), out=out), 9)
    cd = 2 * up + down + 2 * across
    return {"cd": cd, "aux-ml": cd + across, "aux-recon": up + 2 * across + decoder}


def learnergy(python):
    """Its seconds per step as shipped, and without the pseudo-likelihood that it logs."""
    with tempfile.TemporaryDirectory() as folder:  # It leaves a log file.
        ran = subprocess.run([python, "-c", LEARNERGY], cwd=folder, capture_output=True, text=True)
    return [float(line) for line in ran.stdout.splitlines()[-2:]] if ran.returncode == 0 else None


def main():
    command_line("recon", 1, 1), command_line("cd", 1, 1)  # Compiles the kernels.
    # Linux counts this process's peak in a child's, so the children go first.
    ours = {kind: (*per_step(case, 1), per_step(case, 2)[0]) for kind, case in CASES.items()}
    with threadpoolctl.threadpool_limits(1):
        rng = np.random.default_rng(0)
        plain, products = plain_numpy(rng), products_alone(rng)
    print(
        "| learner | ms a step | float64 NumPy, ms | speed-up | products alone, ms "
        "| time / products | two threads, ms | peak MB |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for kind, (one, peak, two) in ours.items():
        print(
            f"| {kind} | {1e3 * one:.0f} | {1e3 * plain[kind]:.0f} | {plain[kind] / one:.1f} "
            f"| {1e3 * products[kind]:.0f} | {one / products[kind]:.2f} | {1e3 * two:.0f} "
            f"| {peak / 1e6:.0f} |"
        )
    peer = learnergy(Path(sys.argv[1]).absolute() if len(sys.argv) > 1 else sys.executable)
    if peer is None:
        print("\nlearnergy is not installed there, so it is left out.")
        return
    print("\n| learnergy's GaussianRBM | ms a step | speed-up of cd |\n|---|--:|--:|")
    for name, seconds in zip(("as shipped", "without its pseudo-likelihood"), peer, strict=True):
        print(f"| {name} | {1e3 * seconds:.0f} | {seconds / ours['cd'][0]:.1f} |")


if __name__ == "__main__":
    main()
