"""The items that a judge's few-shot examples give away."""

from evalkit._judges import JudgeSettings
from evalkit._study.masking import Masker
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._values.item_view import is_same_work
from evalkit._values.wording import count


def shown_to(study: Study, judge: JudgeSettings) -> set[str]:
    """The items that a judge's examples give away."""
    examples = [Masker().view(view).wording() for view in judge.example_views]
    items = {key: item.wording() for key, item in study.items.items() if examples}
    return {key for key, item in items.items() if any(is_same_work(item, one) for one in examples)}


def require_blind(study: Study, judge: JudgeSettings) -> None:
    """A judge must not have been shown the answers to the items that measure it."""
    if shown := len(shown_to(study, judge) & study.holdout - study.latest.seen_before):
        raise BadInputError(
            f"The judge's examples include {count(shown, 'item')} that {study.name} tests judges on, so the "
            "judge would be told the answers. Take its examples from the items that `evalkit try` uses, or "
            "from outside the study."
        )
