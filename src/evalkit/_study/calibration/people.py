"""How the annotators agree with each other, and how a judge does beside the people among them."""

from collections.abc import Mapping
from itertools import combinations

from evalkit._scales import Point
from evalkit._study.calibration.result import AnnotatorPair
from evalkit._study.criterion import Criterion
from evalkit._study.labels import live
from evalkit._study.measure import clusters_of
from evalkit._study.study import Study
from evalkit.stats import AltTest, alt_test, cohen_kappa
from evalkit.stats._ceiling import Ceiling, people_agreement


class Ratings:
    """Each annotator's label on some items, before any resolution. `weights` has those items' ids."""

    def __init__(self, study: Study, criterion: Criterion, weights: Mapping[str, float]) -> None:
        self.scale, self.ids, self.weights = criterion.scale, [*weights], [*weights.values()]
        self.clusters = clusters_of([study.items[key] for key in weights])
        self.columns: dict[str, list[int | None]] = {}
        for row, key in enumerate(weights):
            for line in live(study.latest.history(key, criterion.name)):
                if line.annotator not in self.columns:
                    self.columns[line.annotator] = [None] * len(weights)
                self.columns[line.annotator][row] = (
                    None if line.label is None else self.scale.code(line.label)
                )
        self.people = [
            self.columns[name] for name in sorted(self.columns) if study.latest.protocol.is_person(name)
        ]

    def pairs(self) -> tuple[AnnotatorPair, ...]:
        """κ for each two, on the items that both labelled."""
        steps = range(len(self.scale.points)) if self.scale.ordered else None
        found = (
            AnnotatorPair(
                pair=(a, b),
                kappa=cohen_kappa(
                    self.columns[a],
                    self.columns[b],
                    weights="quadratic" if steps else None,
                    categories=steps,
                    clusters=self.clusters,
                ),
            )
            for a, b in combinations(sorted(self.columns), 2)
        )
        return tuple(pair for pair in found if pair.kappa.n)

    def ceiling(self) -> Ceiling | None:
        if len(self.people) < 2:
            return None
        found = people_agreement(
            [*zip(*self.people, strict=True)],
            ordered=self.scale.ordered,
            tolerance=self.scale.tolerance,
            clusters=self.clusters,
            weights=self.weights,
        )
        return found if found.agreement.n else None

    def alt_test(self, verdicts: Mapping[str, Point | None]) -> AltTest | None:
        if len(self.people) < 3 or not verdicts.keys() >= {*self.ids}:
            return None
        judge = [None if (point := verdicts.get(key)) is None else self.scale.code(point) for key in self.ids]
        return alt_test(
            judge, [*zip(*self.people, strict=True)], score="rmse" if self.scale.ordered else "accuracy"
        )
