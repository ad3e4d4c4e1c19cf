import io
import os
import wave

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from mgc_jax.audio.chained_streams import find_link_offsets
from mgc_jax.audio.encoding import write_audio
from mgc_jax.audio.errors import DecodeError, FailureCode
from mgc_jax.audio.file_source import FileSource
from tests.support.audio_files import encode_headerless_mp3, read_samples
from tests.support.signals import generate_noise, synthesize_music

SAMPLE_RATE = 22_050
SUFFIXES = ".wav", ".flac", ".mp3", ".m4a"


def decode_file(path, max_seconds=0):
    """Return the source of `path` after a complete pass."""
    read_samples(source := FileSource(path, max_seconds))
    return source


def get_failure(source):
    with pytest.raises(DecodeError) as error_info:
        read_samples(source)
    return error_info.value.failure


def write_8_bit_wave(path, sample_rate, sample_count):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 1, sample_rate, 0, "NONE", ""))
        file.writeframes(bytes(sample_count))
    return path


def encode_link(format_name, codec, sample_rate, channel_count, frequency=400):
    tone = 0.3 * np.sin(2 * np.pi * frequency * np.arange(3 * sample_rate) / sample_rate)
    channels = np.stack([tone] * channel_count, axis=1)
    soundfile.write(buffer := io.BytesIO(), channels, sample_rate, codec, format=format_name)
    return buffer.getvalue()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_file_source_detects_format_from_content(tmp_path, suffix):
    write_audio(path := tmp_path / f"a{suffix}", np.stack([generate_noise(3)] * 2), artist="Émile")
    source = decode_file(path.rename(tmp_path / "pipe:0 50%.mp3"))
    assert source.seconds == pytest.approx(3, abs=0.1)
    assert source.artist == "Émile"


def test_file_source_tolerates_non_utf8_tag(tmp_path):
    write_audio(path := tmp_path / "a.wav", generate_noise(), artist="XXmile")
    path.write_bytes(path.read_bytes().replace(b"XXmile", b"L\xc9mile"))
    assert decode_file(path).artist == "LÉmile"


def test_file_source_reads_concatenated_files_with_different_formats(tmp_path):
    write_audio(first := tmp_path / "a.mp3", generate_noise(2))
    stereo = np.stack([synthesize_music(6) / 2] * 2)  # At full level, the encoder overruns.
    write_audio(second := tmp_path / "b.mp3", stereo, sample_rate=44_100)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert decode_file(first).seconds == pytest.approx(5, abs=0.25)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("OGG", "VORBIS", 8000, 1), ("OGG", "VORBIS", 16_000, 1)),
        (("OGG", "VORBIS", 8000, 1), ("OGG", "VORBIS", 8000, 2)),
        (("OGG", "OPUS", 8000, 2), ("OGG", "OPUS", 8000, 1)),
        (("OGG", "VORBIS", 8000, 1), ("OGG", "OPUS", 8000, 1)),
        (("FLAC", "PCM_16", 8000, 1), ("FLAC", "PCM_24", 16_000, 2)),
    ],
)
def test_file_source_reads_all_links_of_chained_file(tmp_path, first, second):
    path = tmp_path / "a,b:c"
    path.write_bytes(encode_link(*first, frequency=400) + encode_link(*second, frequency=1000))
    assert decode_file(path).seconds == pytest.approx(6, abs=0.02)
    excerpt = read_samples(FileSource(path, max_seconds=4))
    assert len(excerpt) / SAMPLE_RATE == pytest.approx(4, abs=0.02)
    halves = np.array_split(excerpt, 2)
    frequencies = [np.abs(np.fft.rfft(half, 2 * SAMPLE_RATE)).argmax() / 2 for half in halves]
    assert frequencies == pytest.approx([400, 1000], abs=1)


def test_file_source_skips_truncated_link(tmp_path):
    link = encode_link("OGG", "VORBIS", 8000, 1)
    (path := tmp_path / "a.ogg").write_bytes(link + link[:200] + link)
    assert decode_file(path).seconds == pytest.approx(6, abs=0.02)


def test_file_source_reads_first_of_multiplexed_ogg_streams(tmp_path):
    with av.open(path := tmp_path / "a.ogg", "w") as container:
        for stream in [container.add_stream("flac", SAMPLE_RATE, layout="mono") for _ in range(2)]:
            frame = av.AudioFrame.from_ndarray(generate_noise(2)[None], "fltp", "mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, 0
            container.mux(stream.encode(frame) + stream.encode(None))
    assert find_link_offsets(path, "ogg") == [0]
    assert decode_file(path).seconds == pytest.approx(2)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mp3", "ffconcat version 1.0\nfile other.mp3\n"),
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.mp3\n#EXT-X-ENDLIST\n"),
    ],
)
def test_file_source_rejects_playlist(tmp_path, name, text):
    write_audio(tmp_path / "other.mp3", generate_noise())
    (path := tmp_path / name).write_text(text)
    assert get_failure(FileSource(path)).code == FailureCode.UNDECODABLE


def test_file_source_without_tags_decodes_same_samples(tmp_path):
    write_audio(path := tmp_path / "a.wav", generate_noise(), artist="Émile")
    read_samples(source := FileSource(path, with_tags=False))
    assert (source.artist, source.audio_hash) == ("", decode_file(path).audio_hash)


def test_file_source_reads_truncated_file(tmp_path):
    write_audio(path := tmp_path / "a.mp3", generate_noise(6))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert decode_file(path).seconds == pytest.approx(3, abs=0.3)


def test_file_source_reads_variable_bit_rate_without_duration_header(tmp_path):
    path = tmp_path / "a.mp3"
    path.write_bytes(encode_headerless_mp3(1, 160_000) + encode_headerless_mp3(9, 16_000))
    assert decode_file(path).seconds == pytest.approx(10, abs=0.25)


def test_file_source_downmixes_center_channel(tmp_path):
    channels = np.zeros((96_000, 6))
    channels[:, 2] = generate_noise(5)[:96_000]
    soundfile.write(path := tmp_path / "a.flac", channels, 96_000)
    source = decode_file(path)
    assert source.seconds == pytest.approx(1)
    assert source.peak == pytest.approx(0.3 / 6, rel=0.01)


def test_audio_hash_depends_on_samples_only(tmp_path):
    hashes = {}
    for name, seed in ("a.wav", 0), ("a.flac", 0), ("b.wav", 1):
        samples = (generate_noise(2, seed) * 30_000).astype(np.int16)
        soundfile.write(tmp_path / name, samples, 44_100)
        hashes[name] = decode_file(tmp_path / name).audio_hash
    assert hashes["a.wav"] == hashes["a.flac"] != hashes["b.wav"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_max_seconds_takes_middle_with_same_stream_hash(tmp_path, suffix):
    write_audio(path := tmp_path / f"a{suffix}", generate_noise(14))
    complete_source, excerpt_source = FileSource(path), FileSource(path, 4)
    samples, excerpt = read_samples(complete_source), read_samples(excerpt_source)
    assert excerpt_source.seconds == pytest.approx(4)
    assert excerpt_source.stream_hash == complete_source.stream_hash
    margin = 0 if suffix in (".wav", ".flac") else 2400  # One or two packets.
    middle = samples[5 * SAMPLE_RATE - margin : 9 * SAMPLE_RATE + margin]
    assert correlate(middle, excerpt, "valid").max() == pytest.approx(excerpt @ excerpt, rel=0.01)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_max_seconds_above_duration_takes_all_samples(tmp_path, suffix):
    write_audio(path := tmp_path / f"a{suffix}", generate_noise())
    assert decode_file(path, max_seconds=60).audio_hash == decode_file(path).audio_hash


def test_file_source_rejects_named_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "a.mp3")
    assert get_failure(FileSource(path)).code == FailureCode.UNDECODABLE


def test_file_source_rejects_low_sample_rate(tmp_path):
    failure = get_failure(FileSource(write_8_bit_wave(tmp_path / "a.wav", 1, 1000)))
    assert failure.code == FailureCode.OUT_OF_RANGE
    assert " 1 Hz" in failure.reason


@pytest.mark.slow
def test_duration_limit_applies_before_decoding_but_not_to_excerpt(tmp_path):
    path = write_8_bit_wave(tmp_path / "a.wav", 1000, 25 * 3600 * 1000)
    failure = get_failure(source := FileSource(path))
    assert failure.code == FailureCode.OUT_OF_RANGE
    assert "24 hours" in failure.reason
    assert source.seconds == 0
    assert decode_file(path, max_seconds=2).seconds == pytest.approx(2)
