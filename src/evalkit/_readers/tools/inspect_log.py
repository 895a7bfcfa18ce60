"""Inspect AI's logs, through its own reader: current ones are zipped with zstd, which Python cannot open."""

import io
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalkit._errors import BadInputError
from evalkit._readers.cells import CellError, as_label, as_word, readings
from evalkit._readers.columns import Request, Role
from evalkit._readers.files import ZIP_MARK, decode, unpacking
from evalkit._readers.tools.samples import Rating, Sample, bounded, users_id

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample

# Correct, partial, incorrect and no answer.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}


def samples(request: Request, data: bytes) -> list[Sample]:
    log = _read(request.name, data)
    if not log.samples:
        raise BadInputError(f"{request.name} holds no samples. Run the eval again, with samples logged.")
    # Missing outputs and verdicts count against the subject, but missing cases would go unseen.
    if log.status != "success" and request.role in (Role.ITEMS, Role.CASES):
        raise BadInputError(
            f"{request.name} is the log of an eval that did not finish, so it may lack samples. "
            "Finish it with inspect eval-retry."
        )
    repeated = any(sample.epoch > 1 for sample in log.samples)
    return [_sample(request, sample, repeated) for sample in log.samples]


def _read(name: str, data: bytes) -> "EvalLog":
    try:
        from inspect_ai.log import read_eval_log
    except ImportError:
        raise BadInputError(f"{name}: a log needs Inspect's reader. Run `pip install inspect-ai`.") from None
    with unpacking(data, name, "an Inspect log. Give one, or leave out --from inspect."):
        zipped = data.startswith(ZIP_MARK)
        log = io.BytesIO(data if zipped else decode(data, name).encode())
        return read_eval_log(log, resolve_attachments=True, format="eval" if zipped else "json")


def _sample(request: Request, sample: "EvalSample", repeated: bool) -> Sample:
    first = users_id(request, sample.metadata, "a sample", usual=False) or str(sample.id)
    place = f"sample {first}" + f"#{sample.epoch}" * (sample.epoch > 1)
    question = sample.input
    if not isinstance(question, str):
        alone = len(question) == 1
        question = "\n\n".join(m.text if alone else f"{m.role}: {m.text}" for m in question)
    output = sample.output
    answered = not (sample.error or output.error) and (output.choices or output.completion)
    columns: dict[str, object] = {
        "input": question,
        "output": output.completion if answered else None,
        "reference": (sample.target if isinstance(sample.target, str) else "\n".join(sample.target)) or None,
    }
    # Two messages only repeat the input and the output.
    if len(sample.messages) > 2 or any(getattr(m, "tool_calls", None) for m in sample.messages):
        columns["transcript"] = sample.messages
    # With choices, several targets are all to be picked.
    if (
        request.role is Role.CASES
        and isinstance(sample.target, list)
        and sample.target[1:]
        and not sample.choices
    ):
        columns["expected_any"] = sample.target
    if repeated and not request.trials:
        columns["cluster"] = sample.metadata.get("cluster", first)
    return Sample(first, place, columns, sample.metadata, [*_ratings(sample)], sample.epoch)


def _ratings(sample: "EvalSample") -> Iterator[Rating]:
    for scorer, score in (sample.scores or {}).items() if sample.error is None else ():
        if isinstance(score.value, dict):
            yield from (_rating(f"{scorer}/{key}", value) for key, value in score.value.items())
        else:
            yield _rating(scorer, score.value)


def _rating(judge: str, value: object) -> Rating:
    """A grade or a plain yes or no is a label. A fraction is only a score, and NaN means unscored."""
    word = as_word(value) or ""
    if word in _GRADES:
        return Rating(judge, word == "C", {"score": _GRADES[word]})
    try:
        label = as_label(word)
    except CellError:
        return Rating(judge, None, {"score": bounded(readings(word).get(".", math.nan))})
    return Rating(judge, label, {"score": float(label)})
