"""How strongly auto-ehf pulls the weights towards zero: the penalty on ‖w‖², against J.

Noise is the mean squared error of rows before they are learned, over the targets' variance.
"""

LEAST, MOST_PRECISION = 1e-3, 30.0

# A penalty that starts high, or jumps, erases a sharp function before it can prove itself.
FIRST_TIMES_ROWS, MOST_GROWTH = 20.0, 1.25


def by_evidence(
    noise: float, determined: float, size: float, replayed_rows: float, earlier: float
) -> float:
    """MacKay's rule: the noise, times the number of weights that the data fix, over their ‖w‖².

    The error on replayed rows flatters, so it is corrected as in generalised cross-validation.
    `replayed_rows` counts their targets, and is infinite while rows are new.
    """
    noise = min(1.0, noise / max(0.1, 1 - determined / replayed_rows) ** 2)
    precision = min(MOST_PRECISION, (1 + noise) * determined / max(size, LEAST))
    return min(noise * precision, MOST_GROWTH * max(earlier, LEAST))


def by_noise(noise: float, first_pass_noise: float, weights: int, rows: float) -> float:
    """The rule where the evidence cannot be had, or the error on replayed rows can fall to zero.

    The first pass predicted unseen rows, so the worse it did, the more noise is held to remain.
    """
    noise = min(1.0, max(noise, first_pass_noise**2))
    return noise * (1 + MOST_PRECISION * noise * min(1.0, 4 * weights / rows))
