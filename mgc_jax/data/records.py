"""The records that describe a corpus and its tracks."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

SPLIT_NAMES = ("train", "validation", "test")
SPLIT_ALIASES = {name: name for name in SPLIT_NAMES} | {
    "training": "train",
    "valid": "validation",
    "val": "validation",
    "dev": "validation",
    "testing": "test",
}


@dataclass(frozen=True)
class Track:
    """An audio file with its label.

    Attributes:
        path: relative to the corpus's root, with forward slashes. A `Recipe` may give any `Path`.
        genre: if empty, the track is counted but not used.
        artist: several are separated by semicolons. If empty, the file's tags are used.
        part: `train`, `validation` or `test` in the official split, or empty.
    """

    path: str
    genre: str
    artist: str = ""
    part: str = ""


class StoredTrack(msgspec.Struct, frozen=True, kw_only=True):
    """A prepared track: the schema of a line of tracks.jsonl."""

    path: str
    genre: str
    artist: str = ""
    split_name: str = msgspec.field(default="", name="part")
    frame_count: int = msgspec.field(name="frames")
    seconds: float
    audio_hash: str
    stream_hash: str
    perceptual_hash: str = msgspec.field(name="sketch")
    album_artist: str = ""  # From the tags, if `artist` is.
    augmented_frame_counts: tuple[int, ...] = msgspec.field(default=(), name="copy_frames")
    title: str = ""
    album: str = ""
    non_music_intervals: tuple[tuple[int, int], ...] = msgspec.field(default=(), name="non_music")
    overlap_id: int = 0  # Shared by the tracks whose audio overlaps. 0 if there are none.
    subdirectory: str = ""  # The directories of `path` below that of its genre.

    @property
    def credits(self) -> str:
        return f"{self.artist}; {self.album_artist}"

    @property
    def has_music(self) -> bool:
        return self.non_music_intervals != ((0, self.frame_count),)

    @property
    def variant_frame_counts(self) -> tuple[int, ...]:
        """The frame count of the recording, and then of each augmented variant."""
        return self.frame_count, *self.augmented_frame_counts


class SkippedFile(msgspec.Struct, frozen=True):
    path: str
    reason: str


@dataclass(frozen=True)
class Corpus:
    """The tracks that a source lists, before any is decoded."""

    name: str
    root: Path
    tracks: list[Track]
    skipped: list[SkippedFile] = field(default_factory=list)
    unlabeled: list[str] = field(default_factory=list)  # Paths with no genre, which is no error.
    has_tag_genres: bool = False
