"""Numbers as they are printed."""

import re

from evalkit.stats._estimate import Estimate, reaches


def number(value: float, *, percent: bool = False, threshold: float | None = None) -> str:
    """Three significant places, or as many as keep the value on its own side of the threshold."""
    scale, places, unit = (100, 1, "%") if percent else (1, 3, "")
    if threshold is not None:
        side = reaches(value, threshold)
        while places < 13 and reaches(round(value * scale, places) / scale, threshold) != side:
            places += 1
    return f"{value * scale:z.{places}f}{unit}".replace("-", "−")


def interval(estimate: Estimate, *, percent: bool = False, threshold: float | None = None) -> str:
    """For example `0.878 [0.598, 0.969]`, or `94.0% [90.7%, 96.2%], 282 of 300` for a rate."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return f"undefined: {estimate.reason}"
    value, low, high = (
        number(v, percent=percent or estimate.k is not None, threshold=threshold)
        for v in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value} [{low}, {high}]" + ("" if estimate.k is None else f", {estimate.k:,} of {estimate.n:,}")


def in_words(estimate: Estimate, *, percent: bool) -> str:
    """For a sentence, as in `69.6% (59.3% to 78.9%)`."""
    return re.sub(r"\[(\S+), (\S+)\]", r"(\1 to \2)", interval(estimate, percent=percent))
