"""The keys by which a suite names a judge, a study and a rating, and what is refused of them."""

from collections.abc import Sequence

from evalkit._judges import JudgeSettings, load_judges
from evalkit._scales import PASS_FAIL, Scale
from evalkit._study.calibration.standing import scale_in
from evalkit._suite.publishing.publication import AppliedCheck, Publication
from evalkit._suite.publishing.settings import LLM_JUDGE, CheckSettings
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Workspace


def judge_of(workspace: Workspace, suite: Publication, name: str | None) -> JudgeSettings:
    place, judges = f"protocols/suites/{suite.suite}.toml", load_judges(workspace.judges)
    if name not in judges:
        cause = f'names the judge "{name}", which judges.toml lacks' if name else "names no judge"
        raise BadInputError(f"{place} {cause}. Set `judge` to one of: {some(judges, 20)}.")
    judge = judges[name]
    if suite.settings.budget_usd is not None and judge.input_price is None and not judge.function:
        raise BadInputError(
            f'{place} has a budget, but judge "{name}" has no prices to check it with. '
            "Give it input_price and output_price in judges.toml, or remove budget_usd."
        )
    return judge


def scale_of(workspace: Workspace, check: CheckSettings) -> Scale | None:
    return scale_in(workspace, check.study, check.criterion) if check.study else None


def lowest_passing(suite: Publication, check: AppliedCheck, scale: Scale) -> int:
    """The code of the lowest verdict that passes."""
    rating = check.settings.min_rating
    if scale.paired:
        cause = "the study is of preferences, which pass nothing. It serves only `compare --pairwise`"
    elif not scale.ordered and rating is not None:
        cause = "only a study on a graded scale has ratings. Name one, or remove the key"
    elif not scale.ordered or rating in scale.points[1:]:
        return scale.code(True if rating is None else rating)
    else:
        cause = f"give the lowest rating that passes, one of {', '.join(map(scale.word, scale.points[1:]))}"
    key = (f"checks.{check.name}." if suite.settings.checks else "") + (
        "study" if scale.paired else "min_rating"
    )
    raise BadInputError(f'protocols/suites/{suite.suite}.toml, key "{key}": {cause}.')


def check_judges(workspace: Workspace, suite: Publication, checks: Sequence[AppliedCheck]) -> None:
    """What can be refused before there is a calibration."""
    judged = [check for check in checks if check.settings.scorer == LLM_JUDGE]
    live = [judge_of(workspace, suite, check.settings.judge).is_live for check in judged]
    for check in judged:
        if (scale := scale_of(workspace, check.settings)) or not check.settings.study:
            lowest_passing(suite, check, scale or PASS_FAIL)
    if suite.settings.drift_items and not any(live):
        raise BadInputError(
            f'protocols/suites/{suite.suite}.toml, key "drift_items": no case has a judge that '
            "evalkit can ask again. Remove the key."
        )
