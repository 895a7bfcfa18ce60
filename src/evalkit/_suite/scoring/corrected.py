"""The pass rate of the judged cases, allowing for the errors that the judge made in its study."""

from evalkit._scales import PASS_FAIL
from evalkit._study.measure import crosstab
from evalkit._study.standing.rules import Rank
from evalkit._suite.scoring.outcomes import CaseOutcome, case_clusters
from evalkit._suite.scoring.score import Scored, Scoring
from evalkit.stats._corrected import corrected_by
from evalkit.stats._estimate import Estimate, reaches
from evalkit.stats._rates import effective_n

_ASSUMES = (
    "This estimates how many of the judged cases truly pass, if the judge makes mistakes here as often as "
    "it did in its study. It does not affect the verdict."
)
_NEEDS = " It holds only if the study's items were chosen without regard to the judge's verdict."


def corrected_pass_rate(scoring: Scoring, scored: Scored) -> tuple[Estimate | None, str | None]:
    """With what it assumes, or why it is withheld. A study says nothing of checks or trials together."""
    settings = scoring.suite.settings
    if not scoring.judges or settings.checks or (settings.trials or 1) > 1:
        return None, None
    (judge,) = scoring.judges
    judged = [
        (case, result.outcome is CaseOutcome.PASS)
        for case, result in zip(scored.cases, scored.results, strict=True)
        if case.scorer == judge.check.name and result.outcome in (CaseOutcome.PASS, CaseOutcome.FAIL)
    ]
    if not judged or judge.standing.rank not in (Rank.GRADUATED, Rank.NOT_GRADUATED):
        return None, None
    table, passed = crosstab(PASS_FAIL, judge.cut), [one for _, one in judged]
    size = effective_n(passed, case_clusters([case for case, _ in judged]))
    estimate = corrected_by(table, sum(passed), len(passed), size)
    if judge.standing.facts and judge.standing.facts.decided.part.pool:
        return estimate, _ASSUMES
    # Whatever the true rate, such a judge passes between its rate of false passes and its sensitivity.
    share = sum(passed) / len(passed)
    least = 1 - (table.recall(0).value or 0)
    most = table.recall(1).value or 0
    if estimate.value is not None and not (reaches(share, least) and reaches(most, share)):
        return None, (
            f"Withheld: the judge passed {share:.1%} here, but a judge that errs as it did in its study "
            f"would pass between {least:.1%} and {most:.1%} of any outputs. The study's items may have been "
            "chosen by the judge's verdict, which `evalkit pack --sample` would have allowed for."
        )
    return estimate, _ASSUMES + _NEEDS
