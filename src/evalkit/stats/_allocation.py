"""Which group of a pool each next label goes to."""

import heapq
import math
from collections.abc import Iterator, Sequence


def draw_order(sizes: Sequence[int]) -> Iterator[int]:
    """The place of the group that gives each next item, until the pool is used up.

    Every group gives one, the largest first. From then on the groups' numbers follow the square roots
    of their sizes, by Sainte-Laguë's divisors, so that a larger sample extends a smaller.
    """
    queue = [(0.0, -size, group, 0) for group, size in enumerate(sizes) if size]
    heapq.heapify(queue)
    while queue:
        _, rank, group, taken = heapq.heappop(queue)
        yield group
        if (taken := taken + 1) < sizes[group]:
            heapq.heappush(queue, ((taken + 0.5) / math.sqrt(sizes[group]), rank, group, taken))
