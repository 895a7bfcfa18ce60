"""Drawing a pack from a pool: at random within each family and verdict."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalkit._judges import Grading, JudgeSettings, Usage, grade, load_judges
from evalkit._judges.recorded import MISSING, check_criteria, given_verdicts, judge_columns
from evalkit._readers import Table
from evalkit._readers.cells import CellError
from evalkit._scales import Point
from evalkit._study.changes import unrecorded
from evalkit._study.criterion import Criterion
from evalkit._study.items import DRAWN, Draw, PoolGroup
from evalkit._study.masking import Masker
from evalkit._study.offer import Offer
from evalkit._study.rounds import Round, title, unmarked
from evalkit._study.standing.cache import trusted_since
from evalkit._study.standing.facts import graduates
from evalkit._study.study import Study
from evalkit._values.digest import canonical, sha256
from evalkit._values.errors import BadInputError, BrokenRunError
from evalkit._values.wording import count, some
from evalkit.stats._allocation import draw_order
from evalkit.stats._estimate import reaches

# A character for each item of the pool, in the order of their ids: its verdict's place on the scale.
_VERDICTS = "verdicts.txt"
_FAULT = ord("?")
_FIRST = ord("a")


class Drawing(NamedTuple):
    """The drawn `rows` of the pool, and the files that let a later draw extend it. A pilot has no `draw`."""

    draw: Draw | None
    rows: list[int]
    files: dict[str, bytes]
    usage: Usage


def sample_of(
    batch: Round, pool: Offer, size: int, name: str | None, tables: Sequence[Table], *, pilot: bool
) -> Drawing:
    study, earlier, families = batch.study, batch.draw, pool.groups.get("family", [None] * len(pool.ids))
    if not (pilot or earlier) and batch.items - unrecorded(study):
        raise BadInputError(
            f'"{study.name}" has items that were packed without --sample, so a random sample cannot be '
            f"added to them. Draw it as a new round: `{study.how_to_open_a_round(size)}`. If "
            f"nothing is labelled yet, you can delete labels/{study.name}/pack.jsonl instead."
        )
    # What the pilot took after the round's first draw stays in its pool, which must not change.
    since = study.ids_in(p for p in study.packs if earlier and p.pilot and p.id > batch.packs[0].id)
    since -= study.ids_in(p for p in study.packs if since and p.id < batch.packs[0].id)
    taken = study.items.keys() - batch.items - since - unrecorded(study)
    by_id = sorted((row for row, key in enumerate(pool.ids) if key not in taken), key=pool.ids.__getitem__)
    if isinstance(size, bool) or not isinstance(size, Integral) or not 0 < size <= len(by_id):
        new = " that the study does not have yet" * (len(by_id) < len(pool.ids))
        raise BadInputError(
            f"--sample is {size!r}, and the pool has {count(len(by_id), 'item')}{new}. Give a whole number "
            f"from 1 to {len(by_id):,}."
        )
    fingerprint = _fingerprint(pool, by_id)
    if earlier:
        # The judge is not asked again: it may have been improved since, and would move items between groups.
        stored, usage = _stored_verdicts(batch), Usage()
        _require_the_same(batch, earlier, pool, fingerprint, name, tables, by_id)
        draw, members = earlier, _groups((), families, by_id, stored)[1]
    else:
        _require_room(len(by_id) if pilot else size, len({families[row] for row in by_id}), "families")
        name, criterion = (
            (None, None) if pilot and not (name or tables) else _grouper(study, name, tables, pilot=pilot)
        )
        stored, usage, identity = bytes([_FAULT]) * len(by_id), Usage(), None
        if name and criterion:
            judge = study.protocol.admit(name, load_judges(study.workspace.judges))
            points, usage = _graded(study, pool, by_id, name, judge, criterion, tables)
            stored, identity = _spelled(criterion, points, by_id), judge.identity().id
        groups, members = _groups(criterion.scale.points if criterion else (), families, by_id, stored)
        study.registration  # noqa: B018
        seed = study.registrations[0].id + ("|pilot" if pilot else f"|{batch.name}" if batch.place else "")
        draw = Draw(
            judge=name,
            identity=identity,
            criterion=criterion.name if criterion else None,
            seed=seed,
            n=len(by_id),
            pool_sha256=fingerprint,
            groups=groups,
        )
    _require_room(len(by_id) if pilot else size, len(draw.groups), "groups of one family and verdict")
    places: dict[int, int] = {}
    order = islice(draw_order([group.size for group in draw.groups]), max(size, len(batch.drawn)))
    for group, wanted in Counter(order).items():
        places |= dict.fromkeys(_drawn(batch, pool, members[group], wanted, f"{draw.seed}|{group}"), group)
    files = {DRAWN: canonical({pool.ids[row]: group for row, group in places.items()}).encode()}
    # In the order of the draw, the pack would show the groups.
    rows = sorted(places, key=pool.ids.__getitem__)
    if pilot:
        # Rounds may have taken from this pool since, so the pilot is topped up and not drawn again.
        room = size - sum(pool.ids[row] in batch.items for row in by_id)
        new = [row for row in places if pool.ids[row] not in batch.items][: max(room, 0)]
        return Drawing(None, sorted(new, key=pool.ids.__getitem__), {}, usage)
    return Drawing(draw, rows, files if earlier else files | {_VERDICTS: stored}, usage)


def carried_on(batch: Round) -> dict[str, bytes]:
    """What a record that draws nothing needs, to carry its round's draw on."""
    places = {key: batch.draw.groups.index(group) for key, group in batch.drawn.items() if batch.draw}
    return {DRAWN: canonical(places).encode()} if batch.draw else {}


def _grouper(
    study: Study, name: str | None, tables: Sequence[Table], *, pilot: bool
) -> tuple[str | None, Criterion | None]:
    """The judge whose verdicts group the pool, and what it grades."""
    criteria, known = study.protocol.by_criterion, load_judges(study.workspace.judges)
    watched = [(judge, one) for one in criteria.values() for judge in graduates(study, known, one.name)]
    listed = [(judge, one) for one in criteria.values() for judge in one.judges]
    choices = [pair for pair in (*watched, *listed) if pair[0] == name or (name is None and pair[0] in known)]
    if pilot:
        raise BadInputError("A pilot is drawn at random, with no judge. Leave out --judge and --verdicts.")
    if tables and not (name or choices):
        raise BadInputError("Add --judge NAME, the judge in protocols/judges.toml that gave these verdicts.")
    if not (name or choices or listed):
        return None, None
    return choices[0] if choices else (name or listed[0][0], next(iter(criteria.values())))


def _require_the_same(
    batch: Round,
    earlier: Draw,
    pool: Offer,
    fingerprint: str,
    name: str | None,
    tables: Sequence[Table],
    by_id: list[int],
) -> None:
    if earlier.pool_sha256 != fingerprint:
        raise BadInputError(
            f"This is not the pool that {title(batch.name)} was drawn from, and a sample can only "
            "grow from its own pool. Give the original table, or draw from this table as a new round: "
            f"`{batch.study.how_to_open_a_round(30)}`."
        )
    if name not in (None, earlier.judge) or (tables and not earlier.judge):
        grouped = f'the verdicts of "{earlier.judge}"' if earlier.judge else "no judge"
        raise BadInputError(
            f"This round's sample was drawn with {grouped}, and more items must be drawn in the same way. "
            "Leave out --judge and --verdicts."
        )
    if tables and earlier.judge and (criterion := batch.protocol.by_criterion.get(earlier.criterion)):
        given = _recorded(batch.study, pool, earlier.judge, criterion, tables)
        if _spelled(criterion, given, by_id) != _stored_verdicts(batch):
            raise BadInputError(
                "These are not the verdicts that this round's sample was drawn with. Leave out --verdicts, "
                "and evalkit draws more with the original verdicts, which it has kept."
            )


def _require_room(size: int, groups: int, kind: str) -> None:
    if size < groups:
        raise BadInputError(
            f"A sample of {size:,} is too small for the pool's {groups:,} {kind}, each of which needs an "
            "item. Raise --sample, or merge values of the table's family column."
        )


def _fingerprint(pool: Offer, by_id: list[int]) -> str:
    """Of the pool's content, whatever the order of its rows."""
    columns: dict[str, Sequence[str | None]] = {"task_id": pool.ids, **pool.groups, **pool.texts}
    if pool.transcripts:
        columns["transcript"] = ["".join(m.model_dump_json() for m in row) for row in pool.transcripts]
    if pool.workspaces:
        columns["workspace"] = [canonical(files) if files else "" for files in pool.workspaces]
    return sha256(
        canonical(
            {
                name: sha256("\0".join([column[row] or "" for row in by_id]))
                for name, column in columns.items()
                if any(column)
            }
        )
    )


def _spelled(criterion: Criterion, points: Sequence[Point | None], by_id: list[int]) -> bytes:
    letters = {point: _FIRST + code for code, point in enumerate(criterion.scale.points)} | {None: _FAULT}
    return np.frombuffer(bytes(map(letters.__getitem__, points)), np.uint8)[by_id].tobytes()


def _stored_verdicts(batch: Round) -> bytes:
    """They lie with the draw's first record."""
    files = (
        batch.study.ledger.folder / pack.id / _VERDICTS for pack in batch.packs if pack.draw == batch.draw
    )
    return next((file.read_bytes() for file in files if file.exists()), b"")


def _graded(
    study: Study,
    pool: Offer,
    rows: list[int],
    name: str,
    judge: JudgeSettings,
    criterion: Criterion,
    tables: Sequence[Table],
) -> tuple[list[Point | None], Usage]:
    """The judge's verdict on each row of the pool. None is a fault, or a row that is left out."""
    if judge.is_live and tables:
        raise BadInputError(f'evalkit gets the verdicts of "{name}" by running it. Leave out --verdicts.')
    grading = Grading(verdicts=(), usage=Usage())
    if judge.is_live:
        views, since = (
            [item.view() for item in pool.items(rows, Masker())],
            trusted_since(study.ledger, judge.identity()),
        )
        grading = grade(judge, views, cache=study.workspace.cache, scale=criterion.scale, since=since)
        given = dict(zip(rows, grading.verdicts, strict=True))
        points = [given.get(row, MISSING).point for row in range(len(pool.ids))]
    else:
        points = _recorded(study, pool, name, criterion, tables)
    faults = [pool.ids[row] for row in rows if points[row] is None]
    if len(faults) == len(rows) and not judge.is_live:
        raise BadInputError(
            f'"{name}" has no verdict on any of the {count(len(rows), "item")}. Give its verdicts with '
            f"--verdicts."
        )
    kinds = Counter(verdict.fault for verdict in grading.verdicts if verdict.fault)
    # To a judge that has graduated, an item that it can never answer is a wrong answer, and stops nothing.
    lasting = sum(n for fault, n in kinds.items() if fault.is_lasting)
    excused = lasting if lasting and graduates(study, {name: judge}, criterion.name) else 0
    if not reaches(most := study.protocol.max_fault_rate or 0, (len(faults) - excused) / len(rows)):
        causes = "".join(f", {n:,} {fault.replace('_', ' ')}" for fault, n in kinds.items())
        way_out = (
            "The verdicts that it did give are kept, so running this again asks only for the missing ones."
            if judge.is_live
            else "Add the missing verdicts to the file."
        )
        raise (BrokenRunError if judge.is_live else BadInputError)(
            f'"{name}" has no verdict on {len(faults):,} of the {count(len(rows), "item")} of the pool '
            f"({some(faults, 3)}{causes}), and the study's max_fault_rate allows {most:.0%}. Nothing was "
            f"drawn. {way_out} If the judge cannot answer those items, take them out of the pool, or raise "
            f"max_fault_rate in the protocol and run `evalkit register {study.name} --amend WHY`."
        )
    return points, grading.usage


def _recorded(
    study: Study, pool: Offer, name: str, criterion: Criterion, tables: Sequence[Table]
) -> list[Point | None]:
    check_criteria(tables, study.protocol.by_criterion)
    people = study.protocol.humans
    # A pool can be large, so one plain table, with a row for each item at most, is read by its columns.
    is_plain = len(tables) == 1 and not (criterion.name or criterion.scale.paired or tables[0].ids_made)
    if is_plain and None in judge_columns(tables[0], criterion.scale, [name], people):
        ids, words = tables[0].ids("task_id"), tables[0].words("label")
        if {*tables[0].words("judge")} <= {name, None}:
            if ids != pool.ids and len(by_id := dict(zip(ids, words, strict=True))) == len(ids):
                words = [by_id.pop(task_id, None) for task_id in pool.ids]
                ids = ids if by_id else pool.ids
            with suppress(CellError):
                points = {word: word and criterion.scale.parse(word) for word in set(words)}
                if ids == pool.ids:
                    return [*map(points.__getitem__, words)]
    ids = [*map(unmarked, pool.ids)] if any(table.ids_made for table in tables) else pool.ids
    given = given_verdicts(
        tables, "task_id", set(ids), [name], scale=criterion.scale, criterion=criterion.name, people=people
    ).get(name, {})
    return [given[key].verdict.point if key in given else None for key in ids]


def _groups(
    points: Sequence[Point], families: Sequence[str | None], by_id: list[int], verdicts: bytes
) -> tuple[tuple[PoolGroup, ...], list[NDArray[np.intp]]]:
    """The groups, and the rows of each in the order of their ids."""
    names = sorted(set(families), key=lambda name: name or "")
    codes, rows = {name: code for code, name in enumerate(names)}, np.array(by_id)
    keys = np.array([*map(codes.__getitem__, families)])[rows] * 256 + np.frombuffer(verdicts, np.uint8)
    distinct, sizes = np.unique(keys, return_counts=True)
    groups = tuple(
        PoolGroup(
            family=names[family],
            verdict=points[letter - _FIRST] if points and letter != _FAULT else None,
            size=size,
        )
        for key, size in zip(distinct.tolist(), sizes.tolist(), strict=True)
        for family, letter in [divmod(key, 256)]
    )
    return groups, np.split(rows[np.argsort(keys, kind="stable")], sizes.cumsum()[:-1])


def _drawn(batch: Round, pool: Offer, rows: NDArray[np.intp], wanted: int, seed: str) -> list[int]:
    """The first of a group's rows, in a random order that follows from the seed."""
    # NumPy promises that RandomState's output will never change.
    random = np.random.RandomState(np.frombuffer(hashlib.sha256(seed.encode()).digest(), "<u4"))
    order, clusters = random.permutation(rows).tolist(), pool.groups.get("cluster")
    if batch.dev_share:
        # So that every group has a label that counts. The order among hold-out items stays as it is.
        held_out = (
            n
            for n, row in enumerate(order)
            if not batch.study.in_dev(pool.ids[row], clusters[row] if clusters else None)
        )
        order.insert(0, order.pop(next(held_out, 0)))
    first: list[int] = order[:wanted]
    return first
