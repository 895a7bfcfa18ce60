"""Having a model annotator label the pack."""

from evalkit._errors import BadInputError
from evalkit._judges import Fault, Usage, annotate_views
from evalkit._result import Result
from evalkit._study.gold import State
from evalkit._study.labels import Origin, append_labels
from evalkit._study.protocol import ModelAnnotator
from evalkit._study.study import Study
from evalkit._workspace import Location, Workspace


class Annotated(Result):
    """What a model annotator did. Items under `failed` have no label yet; run it again to retry them."""

    study: str
    annotator: str
    labelled: int
    already_labelled: int
    failed: dict[str, Fault]
    usage: Usage

    @property
    def exit_code(self) -> int:
        return 3 if self.failed else 0


def _annotate(study: Study, name: str) -> Annotated:
    # Held throughout, so that a second run finds the labels of the first and does not pay again.
    with study.workspace.lock(study.name, "annotate"):
        study.require_labelling()
        study.protocol.annotator(name)
        annotator = study.written_protocol.annotator(name)
        if not isinstance(annotator, ModelAnnotator) or not annotator.is_live:
            raise BadInputError(
                f'"{name}" is not a model annotator with a provider, so evalkit cannot call it. '
                "A person uses `evalkit label`; labels made elsewhere come in by `evalkit import`."
            )
        wanted = [key for key, gold in study.gold.items() if gold.state is not State.EXCLUDED]
        pending = [key for key in wanted if all(x.annotator != name for x in study.labels.live(key))]
        if pending and not annotator.has_credential():
            raise BadInputError(f'Annotator "{name}" has no credential: set {annotator.key_variable}.')

        def store(index: int, passed: bool, rationale: str) -> None:
            with study.writing():
                append_labels(
                    study.folder, study.answer(pending[index], name, passed, rationale, Origin.MODEL)
                )

        grading = annotate_views(
            annotator,
            [study.items[key].view() for key in pending],
            question=study.protocol.question,
            rubric=study.protocol.rubric,
            sceptical=annotator.stance == "sceptical",
            on_label=store,
        )
    failed = {key: v.fault for key, v in zip(pending, grading.verdicts, strict=True) if v.fault}
    return Annotated(
        study=study.name,
        annotator=name,
        labelled=len(pending) - len(failed),
        already_labelled=len(wanted) - len(pending),
        failed=failed,
        usage=grading.usage,
    )


def annotate(study: str, *, annotator: str, workspace: Location | None = None) -> Annotated:
    """Have a model annotator label the items that it has not labelled yet."""
    return _annotate(Study(Workspace.find(workspace), study), annotator)
