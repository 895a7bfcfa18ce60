"""Inspect AI's logs, through its own reader: current ones are zipped with zstd, which Python cannot open."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalkit._readers.columns import Request, Role
from evalkit._readers.files import ZIP_MARK, decode, unpacking
from evalkit._readers.tools.samples import Rating, Row, Sample, users_id
from evalkit._values.errors import BadInputError

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample
    from inspect_ai.scorer import Score, ScoreEdit

_FAULTS = ("grader_failed", "scoring_failed")
# Earlier versions scored this as incorrect, and gave no reason.
_NO_GRADE = "Grade not found in model output"


def samples(request: Request, data: bytes) -> list[Sample]:
    log = _read(request.name, data)
    if not log.samples:
        raise BadInputError(f"{request.name} holds no samples. Run the eval again without --no-log-samples.")
    # Missing outputs and verdicts count against the subject, but missing cases would go unseen.
    if log.status != "success" and request.role in (Role.ITEMS, Role.CASES):
        raise BadInputError(
            f"{request.name} is the log of an eval that did not finish, so it may lack samples. "
            "Finish the eval with `inspect eval-retry LOG`, and use the new log."
        )
    repeated = any(sample.epoch > 1 for sample in log.samples)
    scorers = {name for s in log.samples for name, score in (s.scores or {}).items() if _original(score)}
    return [_sample(request, sample, repeated, scorers) for sample in log.samples]


def _read(name: str, data: bytes) -> "EvalLog":
    try:
        from inspect_ai.log import read_eval_log
    except ImportError:
        raise BadInputError(
            f"{name}: reading an Inspect log needs Inspect's own package. Run `pip install inspect-ai`."
        ) from None
    with unpacking(data, name, "an Inspect log. Give a whole log, or leave out --from inspect."):
        zipped = data.startswith(ZIP_MARK)
        log = io.BytesIO(data if zipped else decode(data, name).encode())
        return read_eval_log(log, resolve_attachments=True, format="eval" if zipped else "json")


def _sample(request: Request, sample: "EvalSample", repeated: bool, scorers: set[str]) -> Sample:
    name = users_id(request, sample.metadata, "a sample", usual=False) or str(sample.id)
    question = sample.input
    if not isinstance(question, str):
        alone = len(question) == 1
        question = "\n\n".join(m.text if alone else f"{m.role}: {m.text}" for m in question)
    output, void = sample.output, sample.error or sample.invalidation
    answered = not (void or output.error) and (output.choices or output.completion)
    targets = [sample.target] if isinstance(sample.target, str) else sample.target
    # Inspect letters the choices, then numbers them from the 27th, and the target names them so.
    choices = [f"{chr(65 + n) if n < 26 else n - 25}) {text}" for n, text in enumerate(sample.choices or ())]
    columns: Row = {
        "input": "\n".join([question, "", *choices]) if choices else question,
        "output": output.completion if answered else None,
        "reference": "\n".join(targets) or None,
    }
    if _says_more(sample, question):
        columns["transcript"] = sample.messages
    # With choices, several targets are all to be picked.
    if request.role is Role.CASES and targets[1:] and not choices:
        columns["expected_any"] = targets
    if repeated and not request.trials:
        columns["cluster"] = sample.metadata.get("cluster", name)
    # These are named as dropped, unless --column takes them.
    limit = sample.limit.type if sample.limit else None
    notes = {"description": sample.description, "files": sample.files, "limit": limit}
    extras = {key: note for key, note in notes.items() if note} | sample.metadata
    ratings = [] if void else [*_ratings(sample, request.role, scorers)]
    place = f"sample {name}" + f"#{sample.epoch}" * (sample.epoch > 1)
    return Sample(name, place, columns, extras, ratings, sample.epoch)


def _says_more(sample: "EvalSample", question: str) -> bool:
    """Whether the messages do more than repeat the input and the output."""
    return len(sample.messages) > 2 or any(
        message.text not in (question, sample.output.completion)
        or getattr(message, "tool_calls", None)
        or any(block.type not in ("text", "reasoning") for block in message.content_list)
        for message in sample.messages
    )


def _ratings(sample: "EvalSample", role: Role, scorers: set[str]) -> Iterator[Rating]:
    for scorer, latest in (sample.scores or {}).items():
        # Scores that people added under a name of their own are one more rater's, but no judge's.
        score = latest if role is Role.RATINGS and scorer not in scorers else _original(latest)
        if score is None or score.reason in _FAULTS or (score.explanation or "").startswith(_NO_GRADE):
            yield Rating(scorer)
            continue
        for key, value in score.value.items() if isinstance(score.value, dict) else [(None, score.value)]:
            details = {"reason": score.explanation, "scorer": scorer, "key": key}
            yield Rating(scorer if key is None else f"{scorer}/{key}", details=details, value=value)


def _original(score: "Score") -> "Score | ScoreEdit | None":
    """What the scorer itself gave. The first edit saves it whole; a score that a person added has none."""
    if not score.history:
        return score
    first, *edits = score.history
    whole = "UNCHANGED" not in (first.value, first.answer, first.explanation, first.metadata)
    return first if edits and whole and first.provenance is None else None
