"""`annotate`: having a model annotator label the pack."""

from evalkit._judges import Fault, Grading, Usage, annotate_views
from evalkit._rendering.result import Result
from evalkit._scales import Point
from evalkit._study.answers import answer_lines
from evalkit._study.changes import require_labelling
from evalkit._study.criterion import Criterion
from evalkit._study.gold import State
from evalkit._study.labels import Origin, append_labels
from evalkit._study.protocol import ModelAnnotator
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location, Workspace


class Annotated(Result):
    """What a model annotator did.

    Attributes
    ----------
    labelled, already_labelled
        How many items got its labels now, and how many had them.
    failed, causes
        Why each item still lacks a label, and the commonest error messages. Run it again to retry.
    usage
        Calls, tokens and cost.

    Examples
    --------
    >>> def is_done(result: evalkit.Annotated) -> bool:
    ...     return not result.failed
    """

    study: str
    annotator: str
    labelled: int
    already_labelled: int
    failed: dict[str, Fault]
    causes: tuple[str, ...] = ()
    usage: Usage

    @property
    def exit_code(self) -> int:
        return 3 if self.failed else 0


def annotate(study: str, *, annotator: str, workspace: Location | None = None) -> Annotated:
    """Have a model annotator label, on every criterion, the items that it has not labelled yet.

    Parameters
    ----------
    study
        The study: protocols/STUDY.toml.
    annotator
        A model annotator in the protocol, with a provider.
    workspace
        As for `pack`.

    Returns
    -------
    Annotated
        How many items were labelled, which failed, and the cost.

    Examples
    --------
    >>> evalkit.annotate("support-answers", annotator="you")
    Traceback (most recent call last):
    evalkit._values.errors.BadInputError: "you" is not a model annotator with a provider, ...
    """
    found = Study(Workspace.find(workspace), study)
    # Held throughout, so that a second run finds the labels of the first and does not pay again.
    with found.workspace.lock(study, "annotate"):
        require_labelling(found)
        found.protocol.annotator(annotator)
        model = found.written_protocol.annotator(annotator)
        if not isinstance(model, ModelAnnotator) or not model.is_live:
            raise BadInputError(
                f'"{annotator}" is not a model annotator with a provider, so evalkit cannot call it. '
                "A person labels with `evalkit label`, and `evalkit import` reads labels made elsewhere."
            )
        wanted: set[str] = set()
        asked: set[str] = set()
        failed: dict[str, Fault] = {}
        gradings = []
        for name, criterion in found.protocol.by_criterion.items():
            keys = [key for key, gold in found.gold_of(name).items() if gold.state is not State.EXCLUDED]
            pending = [
                key for key in keys if all(x.annotator != annotator for x in found.labels.live(key, name))
            ]
            grading = _label(found, annotator, model, criterion, pending)
            failed |= {key: v.fault for key, v in zip(pending, grading.verdicts, strict=True) if v.fault}
            wanted, asked = wanted.union(keys), asked.union(pending)
            gradings.append(grading)
    return Annotated(
        study=study,
        annotator=annotator,
        labelled=len(asked) - len(failed),
        already_labelled=len(wanted - asked),
        failed=failed,
        causes=tuple(dict.fromkeys(cause for grading in gradings for cause in grading.messages)),
        usage=Usage.total([grading.usage for grading in gradings]),
    )


def _label(study: Study, name: str, model: ModelAnnotator, criterion: Criterion, ids: list[str]) -> Grading:
    if ids and not model.has_credential():
        raise BadInputError(f'Annotator "{name}" has no API key. Set the variable {model.key_variable}.')

    def store(index: int, point: Point, rationale: str) -> None:
        with study.writing():
            lines = answer_lines(
                study, ids[index], name, point, rationale, Origin.MODEL, criterion=criterion.name
            )
            append_labels(study.folder, lines)

    return annotate_views(
        model,
        [study.items[key].view() for key in ids],
        question=criterion.question,
        rubric=criterion.rubric,
        sceptical=model.stance == "sceptical",
        on_label=store,
        scale=criterion.scale,
    )
