"""Rates, agreement and differences, each with a 95% interval that holds up on small samples."""

from evalkit.stats._alpha import krippendorff_alpha
from evalkit.stats._corrected import corrected_rate
from evalkit.stats._estimate import Estimate
from evalkit.stats._kappa import cohen_kappa, fleiss_kappa
from evalkit.stats._paired import paired_difference
from evalkit.stats._rates import proportion

__all__ = [
    "Estimate",
    "cohen_kappa",
    "corrected_rate",
    "fleiss_kappa",
    "krippendorff_alpha",
    "paired_difference",
    "proportion",
]
