"""Tables of text, which the terminal, Markdown and HTML all render."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mgc_jax.data.dataset import Dataset
from mgc_jax.data.records import SPLIT_NAMES
from mgc_jax.data.splits import Split


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""


def summarize_dataset(dataset: Dataset, split: Split | None) -> Table:
    """Return the tracks and hours of each genre, in each part of `split` and in total."""
    all_indices = set(range(len(dataset.tracks)))
    columns = (
        {name: set(split.get_track_indices(name).tolist()) for name in SPLIT_NAMES} if split else {}
    )
    if split and (excluded_indices := all_indices.difference(*columns.values())):
        columns["excluded"] = excluded_indices
    columns["all"] = all_indices
    genre_indices = defaultdict(set)
    for index, track in enumerate(dataset.tracks):
        genre_indices[track.genre].add(index)

    def format_cell(indices: set[int]) -> str:
        hours = sum(dataset.tracks[index].seconds for index in indices) / 3600
        return f"{len(indices)} ({hours:.2f} h)" if indices else "-"

    rows = [
        [genre, *(format_cell(indices & column) for column in columns.values())]
        for genre, indices in [*sorted(genre_indices.items()), ("all", all_indices)]
    ]
    return Table(["genre", *columns], rows)
