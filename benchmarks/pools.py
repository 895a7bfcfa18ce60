"""Imaginary pools, and packs drawn from them as `pack --sample` draws them."""

from itertools import islice

import numpy as np

from evalkit.stats._allocation import draw_order
from evalkit.stats._survey import Group, Survey

POOL = 5000
PASSES = np.array([0.0, 1.0])
# The methods were worked out on other settings: pass rates of 0.5, 0.8 and 0.95, judges of 0.8/0.8, 0.95/0.85
# and 0.97/0.97, and 30, 100 and 300 labels.
LABELS, PASS_RATES, JUDGES = (40, 120, 250), (0.4, 0.7, 0.9), ((0.85, 0.75), (0.93, 0.9), (0.98, 0.95))
FAMILIES = {
    "one family": np.ones(1),
    "12 equal families": np.ones(12),
    "12 unequal families": 1 / np.arange(1, 13),
}


class Pool:
    """Items with gold, a verdict and a family, as arrays of codes."""

    def __init__(self, gold, verdict, family=0):
        self.gold, self.verdict, self.family = gold, verdict, np.broadcast_to(family, len(gold))
        self.keys, self.group = np.unique(
            np.column_stack([self.family, verdict]), axis=0, return_inverse=True
        )
        self.members = [np.flatnonzero(self.group == group) for group in range(len(self.keys))]
        self.sizes = np.bincount(self.group)

    @classmethod
    def pass_fail(cls, rng, pass_rate, judge, families="one family"):
        """Families differ in their pass rates, from 0.6 to 1.4 times the distance to the nearer bound."""
        sizes = FAMILIES[families]
        family = rng.choice(len(sizes), POOL, p=sizes / sizes.sum())
        shifts = rng.uniform(-0.4, 0.4, len(sizes)) * min(pass_rate, 1 - pass_rate) * (len(sizes) > 1)
        gold = rng.random(POOL) < pass_rate + shifts[family]
        return cls(gold, judged(rng, gold, judge), family)

    def draw(self, rng, n):
        """The places of `n` drawn items."""
        taken = np.bincount([*islice(draw_order(self.sizes.tolist()), n)], minlength=len(self.sizes))
        return np.concatenate(
            [rng.choice(m, k, replace=False) for m, k in zip(self.members, taken, strict=True)]
        )

    def weights(self, drawn):
        return self.sizes[self.group[drawn]] / np.bincount(self.group[drawn])[self.group[drawn]]

    def survey(self, drawn, clusters=None, spare=0.0):
        labelled = (drawn[self.group[drawn] == group] for group in range(len(self.keys)))
        groups = [
            Group(
                family,
                verdict,
                size,
                self.gold[own].astype(int).tolist(),
                None if clusters is None else clusters[own].tolist(),
            )
            for (family, verdict), size, own in zip(
                self.keys.tolist(), self.sizes.tolist(), labelled, strict=True
            )
        ]
        return Survey(groups, np.eye(max(int(self.gold.max()) + 1, 2)), spare)


def judged(rng, gold, judge):
    return gold == (rng.random(len(gold)) < np.where(gold, *judge))
