"""κ and α with intervals, against the libraries in the same run: python -m benchmarks.stats_speed"""

import time
import tracemalloc
from functools import partial

import krippendorff
import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import cohen_kappa_score

from benchmarks.measuring import HEADER, row
from evalkit.stats import cohen_kappa, krippendorff_alpha
from evalkit.stats._draws import gamma_draws

RESAMPLES = 1000  # a tenth of SciPy's default, which favours the bootstrap
PAIRS = {
    "κ": (cohen_kappa, cohen_kappa_score),
    "α": (
        lambda a, b: krippendorff_alpha(np.column_stack([a, b])),
        lambda a, b: krippendorff.alpha(np.stack([a, b]), level_of_measurement="nominal"),
    ),
}


def labels(n):
    rng = np.random.default_rng(n)
    gold = rng.random(n) < 0.8
    return gold.astype(int), (gold ^ (rng.random(n) < 0.05)).astype(int)


def seconds(call, repeats=5):
    """The least processor time of a few calls, none of which may reuse another's random draws."""
    times = []
    for _ in range(repeats):
        gamma_draws.cache_clear()
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    print(HEADER)
    for name, (ours, theirs) in PAIRS.items():
        data = labels(10_000)
        resampled = partial(bootstrap, data, theirs, paired=True, n_resamples=RESAMPLES, method="percentile")
        ratio = seconds(resampled, repeats=1) / seconds(partial(ours, *data))
        row(f"{name}, n = 10,000: speed against SciPy's bootstrap", f"{ratio:,.0f}×", "≥ 100×", ratio >= 100)
        data = labels(1_000_000)
        ratio = seconds(partial(ours, *data)) / seconds(partial(theirs, *data))
        row(f"{name}, n = 1,000,000: time against the bare estimate", f"{ratio:.2f}×", "≤ 2×", ratio <= 2)
    rng = np.random.default_rng(0)
    floats = rng.normal(size=(100_000, 1)) + rng.normal(size=(100_000, 2))
    peak = peak_megabytes(partial(krippendorff_alpha, floats, level="interval"))
    row("Interval α, 2 × 100,000 floats: peak allocation", f"{peak:.0f} MB", "≤ 1,000 MB", peak <= 1000)


if __name__ == "__main__":
    main()
