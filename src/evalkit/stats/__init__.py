"""Rates, agreement and differences, each with a 95% interval that holds up on small samples."""

from evalkit.stats._alpha import krippendorff_alpha
from evalkit.stats._alt_test import AltTest, alt_test
from evalkit.stats._corrected import corrected_rate
from evalkit.stats._estimate import Estimate
from evalkit.stats._kappa import cohen_kappa, fleiss_kappa
from evalkit.stats._paired import difference, paired_difference
from evalkit.stats._rates import proportion
from evalkit.stats._true_rate import true_mean, true_rate, true_shares

__all__ = [
    "AltTest",
    "Estimate",
    "alt_test",
    "cohen_kappa",
    "corrected_rate",
    "difference",
    "fleiss_kappa",
    "krippendorff_alpha",
    "paired_difference",
    "proportion",
    "true_mean",
    "true_rate",
    "true_shares",
]
