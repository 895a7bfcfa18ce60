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

from evalkit._judges import JudgeSettings, Usage, grade, load_judges
from evalkit._judges.recorded import check_criteria, given_verdicts
from evalkit._readers import Table
from evalkit._readers.cells import CellError
from evalkit._scales import Point
from evalkit._study.criterion import Criterion
from evalkit._study.items import DRAWN, Draw, PoolGroup
from evalkit._study.masking import Masker
from evalkit._study.offer import Offer
from evalkit._study.standing.cache import trusted_since
from evalkit._study.study import Study
from evalkit._values.digest import canonical, sha256
from evalkit._values.errors import BadInputError
from evalkit._values.wording import count
from evalkit.stats._allocation import draw_order

# A character for each item of the pool, in the order of their ids: its verdict's place on the scale.
_VERDICTS = "verdicts.txt"
_FAULT = ord("?")
_FIRST = ord("a")


class Drawing(NamedTuple):
    """The drawn `rows` of the pool, and the files that let a later draw extend this one."""

    draw: Draw
    rows: list[int]
    files: dict[str, bytes]
    usage: Usage


def sample_of(study: Study, pool: Offer, size: int, name: str | None, tables: Sequence[Table]) -> Drawing:
    earlier, n = study.draw, len(pool.ids)
    if study.items and not earlier:
        raise BadInputError(
            f'"{study.name}" has items that were not drawn, and a sample cannot be mixed with them. '
            "Start a study under a new name, or before the first label delete its pack.jsonl."
        )
    if isinstance(size, bool) or not isinstance(size, Integral) or not 0 < size <= n:
        raise BadInputError(f"--sample is {size!r}. Give a whole number from 1 to the pool's size, {n:,}.")
    by_id = sorted(range(n), key=pool.ids.__getitem__)
    families, fingerprint = pool.groups.get("family", [None] * n), _fingerprint(pool, by_id)
    if earlier and earlier.pool_sha256 != fingerprint:
        raise BadInputError(
            "This is not the pool that the pack was drawn from, so the draw cannot be extended. "
            "Give that one, or start a study under a new name."
        )
    if earlier:
        # The judge is not asked again: it may have been improved since, and would move items between groups.
        criterion, usage = study.protocol.by_criterion[earlier.criterion], Usage()
        stored = _stored_verdicts(study)
        if name not in (None, earlier.judge):
            raise BadInputError(
                f'The pack was drawn by the verdicts of "{earlier.judge}". Leave out --judge.'
            )
        if (
            tables
            and _spelled(criterion, _recorded(study, pool, earlier.judge, criterion, tables), by_id) != stored
        ):
            raise BadInputError("These are not the verdicts that the pack was drawn with. Leave them out.")
        name, identity, seed = earlier.judge, earlier.identity, earlier.seed
    else:
        _require_room(size, len(set(families)), "families")
        name, criteria = name or study.protocol.judge_names[0], study.protocol.by_criterion.values()
        judge = study.protocol.admit(name, load_judges(study.workspace.judges))
        criterion = next((one for one in criteria if name in one.judges), next(iter(criteria)))
        points, usage = _graded(study, pool, name, judge, criterion, tables)
        stored, identity, seed = (
            _spelled(criterion, points, by_id),
            judge.identity().id,
            study.registrations[0].id,
        )
    groups, members = _groups(criterion, families, by_id, stored)
    _require_room(size, len(groups), "groups of one family and verdict")
    places: dict[int, int] = {}
    for group, wanted in Counter(
        islice(draw_order([g.size for g in groups]), max(size, len(study.drawn)))
    ).items():
        places |= dict.fromkeys(_drawn(study, pool, members[group], wanted, f"{seed}|{group}"), group)
    draw = Draw(
        judge=name,
        identity=identity,
        criterion=criterion.name,
        seed=seed,
        n=n,
        pool_sha256=fingerprint,
        groups=groups,
    )
    files = {DRAWN: canonical({pool.ids[row]: group for row, group in places.items()}).encode()}
    # In the order of the draw, the pack would show the groups.
    rows = sorted(places, key=pool.ids.__getitem__)
    return Drawing(draw, rows, files if earlier else files | {_VERDICTS: stored}, usage)


def _require_room(size: int, groups: int, kind: str) -> None:
    if size < groups:
        raise BadInputError(
            f"A sample of {size:,} is too small for the pool's {groups:,} {kind}, each of which needs an "
            "item. Draw more, or use fewer families."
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


def _stored_verdicts(study: Study) -> bytes:
    """They lie with the draw's first record."""
    files = (study.ledger.folder / pack.id / _VERDICTS for pack in study.packs if pack.draw == study.draw)
    return next((file.read_bytes() for file in files if file.exists()), b"")


def _graded(
    study: Study, pool: Offer, name: str, judge: JudgeSettings, criterion: Criterion, tables: Sequence[Table]
) -> tuple[list[Point | None], Usage]:
    """The judge's verdict on each row of the pool. None is a fault."""
    if judge.is_live and tables:
        raise BadInputError(f'"{name}" is a live judge, so its verdicts cannot come from a file.')
    if judge.is_live:
        views = [item.view() for item in pool.items(range(len(pool.ids)), Masker())]
        since = trusted_since(study.ledger, judge.identity())
        grading = grade(judge, views, cache=study.workspace.cache, scale=criterion.scale, since=since)
        points, usage = [verdict.point for verdict in grading.verdicts], grading.usage
    else:
        points, usage = _recorded(study, pool, name, criterion, tables), Usage()
    if points.count(None) == len(points):
        way_out = "Check it with `evalkit try`" if judge.is_live else "Give its verdicts with --verdicts"
        raise BadInputError(f'"{name}" has no verdict on any of the {count(len(points), "item")}. {way_out}.')
    return points, usage


def _recorded(
    study: Study, pool: Offer, name: str, criterion: Criterion, tables: Sequence[Table]
) -> list[Point | None]:
    check_criteria(tables, study.protocol.by_criterion)
    # A pool can be large, so one plain table, with a row for each item at most, is read by its columns.
    if len(tables) == 1 and not criterion.name and not criterion.scale.paired:
        ids, words = tables[0].ids("task_id"), tables[0].words("label")
        if {*tables[0].words("judge")} <= {name, None}:
            if ids != pool.ids and len(by_id := dict(zip(ids, words, strict=True))) == len(ids):
                words = [by_id.pop(task_id, None) for task_id in pool.ids]
                ids = ids if by_id else pool.ids
            with suppress(CellError):
                points = {word: word and criterion.scale.parse(word) for word in set(words)}
                if ids == pool.ids:
                    return [*map(points.__getitem__, words)]
    given = given_verdicts(
        tables, "task_id", set(pool.ids), [name], scale=criterion.scale, criterion=criterion.name
    ).get(name, {})
    return [given[key].verdict.point if key in given else None for key in pool.ids]


def _groups(
    criterion: Criterion, families: Sequence[str | None], by_id: list[int], verdicts: bytes
) -> tuple[tuple[PoolGroup, ...], list[NDArray[np.intp]]]:
    """The groups, and the rows of each in the order of their ids."""
    names = sorted(set(families), key=lambda name: name or "")
    codes, rows = {name: code for code, name in enumerate(names)}, np.array(by_id)
    keys = np.array([*map(codes.__getitem__, families)])[rows] * 256 + np.frombuffer(verdicts, np.uint8)
    distinct, sizes = np.unique(keys, return_counts=True)
    groups = tuple(
        PoolGroup(
            family=names[family],
            verdict=None if letter == _FAULT else criterion.scale.points[letter - _FIRST],
            size=size,
        )
        for key, size in zip(distinct.tolist(), sizes.tolist(), strict=True)
        for family, letter in [divmod(key, 256)]
    )
    return groups, np.split(rows[np.argsort(keys, kind="stable")], sizes.cumsum()[:-1])


def _drawn(study: Study, pool: Offer, rows: NDArray[np.intp], wanted: int, seed: str) -> list[int]:
    """The first of a group's rows, in a random order that follows from the seed."""
    # NumPy promises that RandomState's output will never change.
    random = np.random.RandomState(np.frombuffer(hashlib.sha256(seed.encode()).digest(), "<u4"))
    order, clusters = random.permutation(rows).tolist(), pool.groups.get("cluster")
    if study.protocol.dev_share:
        # So that every group has a label that counts. The order among hold-out items stays as it is.
        held_out = (
            n
            for n, row in enumerate(order)
            if not study.in_dev(pool.ids[row], clusters[row] if clusters else None)
        )
        order.insert(0, order.pop(next(held_out, 0)))
    first: list[int] = order[:wanted]
    return first
