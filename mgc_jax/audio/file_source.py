"""Decoding a file, or an excerpt from its middle, in blocks."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np

from mgc_jax.audio.container import Container, open_container
from mgc_jax.audio.source import BLOCK_SAMPLES, MAX_HOURS, AudioSource, check_duration

_PREROLL_SECONDS = 1.0  # Decoding a lossy packet depends on the packets before it.


class FileSource(AudioSource):
    """The audio of the file `path` or, unless `max_seconds` is 0, that much from its middle.

    Unless `with_tags` is true, the tag attributes stay empty.
    """

    def __init__(self, path: Path, max_seconds: float = 0.0, *, with_tags: bool = True):
        super().__init__()
        self.path = path
        self._with_tags = with_tags
        self._max_seconds = max_seconds or math.inf
        self._position_seconds = 0.0  # Of the next decoded sample, within the file.

    def _iter_channel_blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        with open_container(self.path) as container:
            if self._with_tags:
                metadata = container.read_metadata()
                self.artist, self.album_artist = metadata.artist, metadata.album_artist
                self.title, self.album = metadata.title, metadata.album
            start = 0
            if self._max_seconds < math.inf:
                # Encodings of one track differ slightly in duration, and should give one excerpt.
                # So it starts on a whole second, and the 0.2 keeps round durations off a boundary.
                start = max(0, round((self._measure_duration() - self._max_seconds) / 2 - 0.2))
            elif container.declared_seconds > MAX_HOURS * 3600:
                check_duration(self._measure_duration())
            stop = start + self._max_seconds
            decoded_frames = self._decode_frames(container, start, stop)
            for (sample_rate, *_), frames in groupby(decoded_frames, _get_frame_format):
                for block in _convert_to_float(_merge_frames(frames)):
                    sample_count = block.shape[1]
                    start_index, stop_index = (
                        round(
                            min(
                                max((bound - self._position_seconds) * sample_rate, 0), sample_count
                            )
                        )
                        for bound in (start, stop)
                    )
                    self._position_seconds += sample_count / sample_rate
                    if start_index < stop_index:
                        yield sample_rate, block[:, start_index:stop_index]

    def _measure_duration(self) -> float:
        """Sum the packets' seconds: more accurate than the header, and faster than decoding."""
        with open_container(self.path) as container:
            return sum(seconds for _, seconds in container.iter_packets())

    def _decode_frames(
        self, container: Container, start: float, stop: float
    ) -> Iterator[av.AudioFrame]:
        """Decode the packets around `start` to `stop` seconds, and hash all packets."""
        packet_start, start, stop = 0.0, start - _PREROLL_SECONDS, stop + _PREROLL_SECONDS
        for packet, seconds in container.iter_packets():
            self._packet_hasher.update(packet)
            if packet_start + seconds < start:
                self._position_seconds += seconds
            elif packet_start < stop:
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    continue  # One invalid packet, such as the tag between two concatenated MP3s.
            packet_start += seconds


def _get_frame_format(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.layout.name, frame.format.name


def _merge_frames(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Merge the decoder's short frames, as the cost per frame does not depend on its length."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # Timestamps jump where packets are lost or files are concatenated.
        queue.write(frame)
        if queue.samples >= BLOCK_SAMPLES and (block := queue.read()):
            yield block
    if block := queue.read():
        yield block


def _convert_to_float(frames: Iterable[av.AudioFrame]) -> Iterator[np.ndarray]:
    """Yield float32 `[channels, samples]`. The two commonest formats bypass FFmpeg's converter."""
    converter = av.AudioResampler(format="flt")
    for frame in chain(frames, [None]):
        if frame and frame.format.name == "fltp" and frame.layout.nb_channels <= 2:
            yield frame.to_ndarray()
        elif frame and frame.format.name == "s16":
            yield frame.to_ndarray().reshape(frame.samples, -1).T * np.float32(2**-15)
        else:
            for block in converter.resample(frame):
                yield block.to_ndarray().reshape(block.samples, -1).T
