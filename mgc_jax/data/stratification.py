"""Assigning groups of items to bins, so that each class is divided in given proportions."""

from collections.abc import Collection, Sequence
from itertools import islice
from operator import truediv

import numpy as np


def assign_groups_stratified(
    labels: np.ndarray,
    group_ids: np.ndarray,
    fractions: Sequence[float],
    seed: int,
    pinned_groups: Collection[int] = (),
) -> np.ndarray:
    """Return each item's bin, as an index into `fractions`. No group is divided.

    Groups that are too large for the smallest bin are assigned first, and the rest in a random
    order. Each goes to the bin that it leaves least full, as in the Sainte-Laguë method. The last
    groups of a class go to the bins that still lack it, earlier bins first.

    Args:
        labels, group_ids: integers, `[items]`.
        pinned_groups: the IDs of groups that go to bin 0, before any other is assigned.
    """
    if not len(group_ids):
        return np.zeros(0, int)
    unique_ids, first_indices, item_groups = np.unique(
        group_ids, return_index=True, return_inverse=True
    )
    class_totals = np.bincount(labels)
    # A cell is one group's items of one class.
    cells, cell_counts = np.unique(item_groups * len(class_totals) + labels, return_counts=True)
    cell_groups, cell_labels = np.divmod(cells, len(class_totals))
    is_oversized_cell = cell_counts > min(fractions) * class_totals[cell_labels]
    priorities = np.bincount(item_groups) * (np.bincount(cell_groups, is_oversized_cell) > 0)
    is_pinned = np.isin(unique_ids, list(pinned_groups))
    order = np.random.default_rng(seed).permutation(np.argsort(first_indices))
    order = order[np.lexsort((-priorities[order], ~is_pinned[order]))]

    cell_order = np.argsort(np.argsort(order)[cell_groups], kind="stable")
    ordered_cells = zip(
        cell_labels[cell_order].tolist(), cell_counts[cell_order].tolist(), strict=True
    )
    group_class_counts = (
        list(islice(ordered_cells, count)) for count in np.bincount(cell_groups)[order].tolist()
    )
    allocator = _GreedyAllocator(
        fractions, class_totals.tolist(), np.bincount(cell_labels).tolist()
    )
    group_bins = np.empty(len(unique_ids), int)
    group_bins[order] = list(
        map(allocator.assign_group, group_class_counts, is_pinned[order].tolist())
    )
    return group_bins[item_groups]


class _GreedyAllocator:
    """It runs once for each of up to millions of groups, so it uses lists instead of arrays."""

    def __init__(
        self, fractions: Sequence[float], class_totals: list[int], class_group_counts: list[int]
    ):
        self._fractions, self._class_totals = fractions, class_totals
        self._remaining_groups = class_group_counts
        self._assigned_counts = [[0] * len(fractions) for _ in class_totals]  # [classes][bins]

    def assign_group(self, class_counts: list[tuple[int, int]], is_pinned: bool) -> int:
        """Return the bin for a group, given its `(label, item count)` pairs."""
        loads, required_bins = [0.0] * len(self._fractions), [0] * is_pinned
        for label, count in class_counts:
            assigned_counts, total = self._assigned_counts[label], self._class_totals[label]
            for index, assigned_count in enumerate(assigned_counts):
                loads[index] += count * (assigned_count + count / 2) / total
            if self._remaining_groups[label] <= assigned_counts.count(0):
                required_bins.append(assigned_counts.index(0))
        fill_ratios = list(map(truediv, loads, self._fractions))
        chosen_bin = min(required_bins) if required_bins else fill_ratios.index(min(fill_ratios))
        for label, count in class_counts:
            self._assigned_counts[label][chosen_bin] += count
            self._remaining_groups[label] -= 1
        return chosen_bin
