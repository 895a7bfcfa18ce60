"""The keys by which a suite names a judge, a study and a rating, and what is refused of them."""

from collections.abc import Sequence
from contextlib import suppress

from evalkit._judges import JudgeSettings, load_judges
from evalkit._scales import PASS_FAIL, Categories, Point, Scale
from evalkit._study.criterion import Criterion
from evalkit._study.study import Study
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
            f'{place} sets budget_usd, but the judge "{name}" has no prices, so its cost is unknown. '
            "Give it input_price and output_price in judges.toml, or remove budget_usd."
        )
    return judge


def criteria_of(study: Study, named: str | None) -> list[Criterion]:
    """What a suite's key may mean, by the study's protocol as it is today. Nothing, without that study."""
    written = []
    with suppress(BadInputError):
        written.append(study.written_protocol)
    protocols = [study.protocol, *written] if study.registrations else written
    if named is None and (several := [one for one in protocols if len(one.by_criterion) > 1]):
        return [*several[0].by_criterion.values()]
    return [protocol.criterion(named) for protocol in protocols[:1]]


def scale_of(workspace: Workspace, check: CheckSettings) -> Scale | None:
    """As the study's file has it. None if there is no such study yet."""
    if check.study is None or check.study not in workspace.studies():
        return None
    return Study(workspace, check.study).written_protocol.criterion(check.criterion).scale


def passing(suite: Publication, check: AppliedCheck, scale: Scale) -> frozenset[Point]:
    """The verdicts that pass."""
    try:
        return scale.passing(check.settings.min_rating, check.settings.pass_labels)
    except ValueError as error:
        categories = check.settings.pass_labels is not None or isinstance(scale, Categories)
        key = "study" if scale.paired else "pass_labels" if categories else "min_rating"
        prefix = f"checks.{check.name}." if suite.settings.checks else ""
        raise BadInputError(f'protocols/suites/{suite.suite}.toml, key "{prefix}{key}": {error}') from None


def check_judges(workspace: Workspace, suite: Publication, checks: Sequence[AppliedCheck]) -> None:
    """What can be refused before there is a calibration."""
    judged = [check for check in checks if check.settings.scorer == LLM_JUDGE]
    live = [judge_of(workspace, suite, check.settings.judge).is_live for check in judged]
    for check in judged:
        if (scale := scale_of(workspace, check.settings)) or not check.settings.study:
            passing(suite, check, scale or PASS_FAIL)
    if suite.settings.drift_items and not any(live):
        raise BadInputError(
            f'protocols/suites/{suite.suite}.toml, key "drift_items": this key has each gate ask '
            "its judge about known items again, but no case here is scored by a judge that evalkit can call. "
            "Remove the key."
        )
