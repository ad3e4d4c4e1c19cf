"""Opening any format that FFmpeg reads, for its tags and its encoded packets."""

import errno
import os
import stat
import wave
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import av
from av.container import InputContainer

from mgc_jax.audio.chained_streams import find_link_offsets
from mgc_jax.audio.errors import DecodeError, DecodeFailure
from mgc_jax.audio.worker import send_heartbeat

# FFmpeg spends longer probing a WAV for embedded surround streams than decoding it. A mono file
# cannot hold one.
_FAST_PROBE_OPTIONS = {"max_probe_packets": "1", "max_size": "16384"}
# FFmpeg detects a format from the content, whatever the suffix. These formats open other files.
_MULTI_FILE_FORMATS = {"concat", "dash", "hls", "image2", "imf", "mlv", "vobsub"}
_SINGLE_FILE_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": ",".join(av.formats_available - _MULTI_FILE_FORMATS),
}


@dataclass(frozen=True)
class AudioMetadata:
    """A file's tags, empty if missing, and its declared duration, which may be far off.

    Several values of one tag are joined by "; ".
    """

    artist: str
    album_artist: str
    genre: str
    seconds: float
    title: str = ""
    album: str = ""

    @property
    def credits(self) -> str:
        return f"{self.artist}; {self.album_artist}"


@dataclass(frozen=True)
class Container:
    path: Path
    _input: InputContainer

    @property
    def declared_seconds(self) -> float:
        return (self._input.duration or 0) / av.time_base

    def read_metadata(self) -> AudioMetadata:
        from mgc_jax.audio.tags import read_tags  # `predict` reads no tags, and skips the import.

        ffmpeg_tags = self._input.streams.audio[0].metadata | self._input.metadata
        return AudioMetadata(seconds=self.declared_seconds, **read_tags(self.path, ffmpeg_tags))

    def iter_packets(self) -> Iterator[tuple[av.Packet, float]]:
        """Yield each audio packet and its duration in seconds. A truncated file just ends early."""
        offsets = find_link_offsets(self.path, self._input.format.name)
        return self._demux_links(offsets) if len(offsets) > 1 else self._demux(self._input)

    def _demux_links(self, offsets: list[int]) -> Iterator[tuple[av.Packet, float]]:
        """Open each link separately, as FFmpeg fails where the codec, rate or channels change."""
        for start, end in pairwise([*offsets, self.path.stat().st_size]):
            url = f"subfile,,start,{start},end,{end},,:file:{self.path}"
            try:
                with av.open(url, format=self._input.format.name) as link:
                    if link.streams.audio:
                        yield from self._demux(link)
            except av.FFmpegError:
                _check_readable(self.path)

    def _demux(self, container: InputContainer) -> Iterator[tuple[av.Packet, float]]:
        stream = container.streams.audio[0]
        tick_seconds = float(stream.time_base or 0)
        try:
            for packet in container.demux(stream):
                send_heartbeat()
                yield packet, (packet.duration or 0) * tick_seconds
        except av.FFmpegError:
            _check_readable(self.path)


@contextmanager
def open_container(path: Path) -> Iterator[Container]:
    """Open the audio file `path`. Any failure, then or in the body, raises `DecodeError`."""
    try:
        _check_regular_file(path)
        try:
            options = _SINGLE_FILE_OPTIONS | (_FAST_PROBE_OPTIONS if _is_mono_wave(path) else {})
            with av.open(f"file:{path}", container_options=options) as container:
                if not container.streams.audio:
                    raise DecodeError(DecodeFailure.from_decoder_error("no audio stream"))
                yield Container(path, container)
        except av.FFmpegError as error:
            _check_readable(path)
            raise DecodeError(DecodeFailure.from_decoder_error(error.strerror)) from error
    except OSError as error:
        raise DecodeError(DecodeFailure.from_io_error(error.strerror)) from error


def _is_mono_wave(path: Path) -> bool:
    with suppress(wave.Error, EOFError, RuntimeError), wave.open(str(path)) as file:
        return file.getnchannels() == 1
    return False


def _check_regular_file(path: Path) -> None:
    if "\0" in str(path):
        raise OSError(errno.EINVAL, "the path contains a null character")
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        os.scandir(path).close()  # Discovery yields a directory only if listing it fails.
    if not stat.S_ISREG(mode):  # A pipe or a device might never end.
        raise DecodeError(DecodeFailure.from_decoder_error("not a regular file"))


def _check_readable(path: Path) -> None:
    """Raise `OSError` if reading `path` fails. FFmpeg's error codes do not distinguish that."""
    with path.open("rb") as file:
        while file.read(2**20):
            send_heartbeat()
