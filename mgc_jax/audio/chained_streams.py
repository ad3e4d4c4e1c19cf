"""The links of a chained file: complete streams in sequence, as in a recording of a webcast."""

import re
from collections.abc import Iterator
from pathlib import Path

from mgc_jax.audio.worker import send_heartbeat

# The header that begins a stream. The group is the length of an Ogg page's table of segment sizes.
_HEADER_PATTERNS = {
    "ogg": re.compile(rb"OggS\x00\x02.{20}(.)", re.DOTALL),
    "flac": re.compile(rb"fLaC[\x00\x80]\x00\x00\x22()"),
}
_CHUNK_SIZE = 2**16
_MAX_HEADER_SIZE = 27 + 255


def find_link_offsets(path: Path, format_name: str) -> list[int]:
    """Return the byte offset of each link, or none if the format needs no splitting, like MP3."""
    offsets, previous_end = [], None
    if pattern := _HEADER_PATTERNS.get(format_name):
        for start, end in _find_headers(path, pattern):
            if start != previous_end:  # Adjacent headers begin the parallel streams of one link.
                offsets.append(start)
            previous_end = end
    return offsets


def _find_headers(path: Path, pattern: re.Pattern[bytes]) -> Iterator[tuple[int, int]]:
    """Yield each header's byte range. This searches, as a link may be truncated at any byte."""
    with path.open("rb") as file:
        for offset in range(0, path.stat().st_size, _CHUNK_SIZE):
            send_heartbeat()
            file.seek(offset)
            chunk = file.read(_CHUNK_SIZE + _MAX_HEADER_SIZE)
            for match in pattern.finditer(chunk):
                if match.start() < _CHUNK_SIZE:
                    sizes = chunk[match.end() : match.end() + int.from_bytes(match[1])]
                    yield offset + match.start(), offset + match.end() + len(sizes) + sum(sizes)
