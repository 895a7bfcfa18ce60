"""The statistics of a judge against gold, for a study and for a bare table alike."""

from typing import Self

from pydantic import computed_field

from evalkit._scales import Scale
from evalkit._values.frozen import Frozen
from evalkit.stats import Estimate
from evalkit.stats._crosstab import Crosstab


class Confusion(Frozen):
    """A judge against gold, with "pass" as the positive class: `fp` counts false passes."""

    tp: int
    fn: int
    fp: int
    tn: int

    @classmethod
    def of(cls, table: Crosstab) -> Self | None:
        if not table.is_pass_fail:
            return None
        (tn, fp), (fn, tp) = table.counts.tolist()
        return cls(tp=tp, fn=fn, fp=fp, tn=tn)

    @property
    def n(self) -> int:
        return self.tp + self.fn + self.fp + self.tn

    @property
    def gold_has_one_class(self) -> bool:
        return 0 in (self.tp + self.fn, self.fp + self.tn)


class Measures(Frozen):
    """How a judge agrees with gold on `n` items. `gating` says that a family's α decides.

    `confusion` is for pass/fail alone.
    """

    confusion: Confusion | None = None
    agreement: Estimate
    kappa: Estimate
    alpha: Estimate
    gating: bool = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def n(self) -> int:
        return self.agreement.n

    @classmethod
    def of(cls, table: Crosstab, *, gating: bool = False) -> Self:
        figures = {"agreement": table.agreement, "kappa": table.kappa, "alpha": table.alpha}
        return cls(confusion=Confusion.of(table), gating=gating, **figures)


class Statistics(Frozen):
    """Agreement, κ and α, and what the scale adds to them. The rest are null.

    Where items were drawn from a pool, `pool_shares` is the share of that pool with each gold (rows) and
    each answer (columns), from which the statistics are worked out.
    """

    agreement: Estimate | None = None
    kappa: Estimate | None = None
    alpha: Estimate | None = None
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    exact: Estimate | None = None
    bias: Estimate | None = None
    spearman: Estimate | None = None
    recall: dict[str, Estimate] | None = None
    confusion: Confusion | None = None
    pool_shares: tuple[tuple[float, ...], ...] | None = None

    @staticmethod
    def of(scale: Scale, table: Crosstab) -> "Statistics":
        shares = {} if table.weights is None else {"pool_shares": (table.weighted / table.n).tolist()}
        return Statistics.model_validate(dict(Measures.of(table)) | scale.measure(table) | shares)
