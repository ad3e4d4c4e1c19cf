"""Listing the tracks of a manifest."""

from dataclasses import astuple, replace
from pathlib import Path

from mgc_jax.data.records import SPLIT_ALIASES, Corpus, Track
from mgc_jax.data.sources.file_lookup import resolve_file_names
from mgc_jax.data.sources.genre_names import parse_genre
from mgc_jax.data.sources.table import Row, read_rows
from mgc_jax.errors import UserError
from mgc_jax.utils.logging import logger


def read_manifest(path: Path) -> Corpus:
    """List the tracks of the manifest `path`, relative to it. A repeated row counts once."""
    rows = read_rows(path)
    tracks = [_parse_row(row, f"Line {number} of {path}") for number, row in rows if row["path"]]
    if not rows:
        raise UserError(f"{path} lists no tracks under its header.")
    if not tracks:
        raise UserError(f"Line {rows[0][0]} of {path} has no path, nor has any other. Add them.")
    if pathless_lines := [number for number, row in rows if not row["path"]]:
        logger.info(  # A player also exports its streamed tracks, which have no file.
            f"{len(pathless_lines)} of the {len(rows)} rows of {path} have no path, and are not "
            f"used. The first is on line {pathless_lines[0]}."
        )
    file_paths = resolve_file_names((track.path for track in tracks), path)
    tracks = [replace(track, path=file_paths[track.path]) for track in tracks]
    split_names = {track.part for track in tracks} - {""}
    if split_names and "train" not in split_names:  # Only the held-out rows are marked.
        tracks = [replace(track, part=track.part or "train") for track in tracks]
    # Sorted, so that reordering the rows changes neither the split nor the fingerprint.
    return Corpus(path.stem, path.parent, sorted(set(tracks), key=astuple))


def _parse_row(row: Row, location: str) -> Track:
    split_name = SPLIT_ALIASES.get(row["split"].lower(), "")
    if row["split"] and not split_name:
        raise UserError(f"{location} has the split {row['split']}. Use train, validation or test.")
    name = row["path"] + (row["filename"] if row["path"].endswith(("/", "\\")) else "")
    return Track(name, parse_genre(row["genre"]), row["artist"], split_name)
