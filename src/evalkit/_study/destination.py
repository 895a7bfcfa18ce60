"""Which round, or the pilot, a `pack` adds to; and when that is refused."""

from collections.abc import Sequence

from evalkit._study.items import Abandoned, Item
from evalkit._study.rounds import Round, title
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._workspace import checked_name


def destination(
    study: Study, name: str | None, *, pilot: bool, abandon: str | None
) -> tuple[Round, Abandoned | None]:
    """The pilot comes as a round at the place −1."""
    latest = study.latest
    if pilot and (name is not None or abandon is not None):
        raise BadInputError(
            "--pilot cannot go with --round or --abandon: a pilot's items are to read and learn from, and a "
            "round's items test judges. Leave out --pilot, or the others."
        )
    if abandon is not None and (name is None or not abandon.strip()):
        raise BadInputError(
            "--abandon needs a reason, and --round with the name of the round that comes next."
        )
    if pilot:
        return Round(study, -1, None, [pack for pack in study.packs if pack.pilot], study.pilot), None
    if name is None or checked_name("a round", name) == latest.name:
        return latest, None
    if twin := next((one for one in study.rounds if name.casefold() == (one.name or "").casefold()), None):
        raise BadInputError(
            f'"{twin.name}" is the name of an earlier round, and items can be added only to the latest, '
            f"{title(latest.name)}. Leave out --round to add to the latest, or start a new round: "
            f"`{study.how_to_open_a_round(30)}`. Nothing was added."
        )
    if not (latest.items or latest.packs):
        return Round(study, 0, name, [], set()), None
    if abandon is None and study.registrations and latest.awaits_calibration and study.has_judge:
        raise BadInputError(
            f"Labelling has begun on {title(latest.name)} of {study.name}, but the judges have not been "
            "tested on all its items, and starting a new round now could hide a bad result. Finish the "
            f"labels and run `evalkit calibrate {study.name}`. To give the round up, which reports will "
            'say, add --abandon "your reason" to this command. Nothing was added.'
        )
    if abandon is not None and latest.is_measured:
        raise BadInputError(
            f"There is nothing to abandon, as {title(latest.name)} is finished. Leave out --abandon."
        )
    given_up = None if abandon is None else Abandoned(round=latest.name, reason=abandon.strip())
    return Round(study, latest.place + 1, name, [], set()), given_up


def require_room(batch: Round, new: Sequence[Item], *, drawn: bool, pilot: bool) -> None:
    study = batch.study
    if not new or pilot:
        return
    if batch is study.latest and study.registrations and not batch.is_open:
        raise BadInputError(
            f"The question, rubric or scale of {study.name} was amended after {title(batch.name)} was "
            f"labelled, and one round cannot mix two wordings. Start a new round: "
            f"`{study.how_to_open_a_round(100)}`. Nothing was added."
        )
    if batch.draw and not drawn:
        raise BadInputError(
            f'The latest items of "{study.name}" are a random sample of a pool, and hand-picked items would '
            "bias the figures for that pool. Draw more with a larger --sample, or add these items with "
            "--pilot or as a new --round. Nothing was added."
        )
