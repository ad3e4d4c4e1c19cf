"""Numbering items, and grouping them by connectivity."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np


def factorize(items: Iterable[Hashable]) -> np.ndarray:
    """Return an integer ID for each item. Equal items share one, from 0 in order of appearance."""
    ids: dict[Hashable, int] = {}
    return np.array([ids.setdefault(item, len(ids)) for item in items], dtype=int)


def find_connected_components(node_count: int, edges: np.ndarray) -> np.ndarray:
    """Return each node's component ID, `[node_count]`, for undirected `edges` of `[count, 2]`."""
    from scipy.sparse import coo_array, csgraph  # Slow to import, and `predict` does not need it.

    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(node_count, node_count))
    return csgraph.connected_components(graph, directed=False)[1].astype(int)


def group_by_shared_keys(
    item_keys: Sequence[Iterable[Hashable]], *extra_edges: np.ndarray
) -> np.ndarray:
    """Return each item's group ID. Items are connected by a shared key or by `extra_edges`."""
    first_indices: dict[Hashable, int] = {}
    edges = [
        (index, first_indices.setdefault(key, index))
        for index, keys in enumerate(item_keys)
        for key in keys
    ]
    all_edges = np.concatenate([np.array(edges, int).reshape(-1, 2), *extra_edges])
    return find_connected_components(len(item_keys), all_edges)


def connect_equal_ids(ids: np.ndarray) -> np.ndarray:
    """Return the fewest edges, `[count, 2]`, that connect all the indices with equal `ids`."""
    order = np.argsort(ids)
    return np.column_stack([order[:-1], order[1:]])[np.diff(ids[order]) == 0]
