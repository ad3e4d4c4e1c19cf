import struct
import zlib

import pytest

from mgc_jax.audio.container import open_container
from mgc_jax.audio.encoding import write_audio
from mgc_jax.audio.file_source import FileSource
from tests.support.audio_files import encode_headerless_mp3, read_samples
from tests.support.signals import generate_noise

MP3 = encode_headerless_mp3(0.5, 32_000)
LONG_NAME = "The Alpha Band and Their Orchestra"  # ID3v1 has 30 bytes.
UTF16_NAME = b"\1" + "Alpha".encode("utf-16")
JAZZ_INDEX = 8


def encode_id3v2(version=4, tag_flags=0, frame_flags=0, **frames):
    """A `str` is encoded as UTF-8. Sizes must be under 128, to be the same in every version."""
    body = b""
    for key, value in frames.items():
        data = b"\3" + value.encode() if isinstance(value, str) else value
        body += key.encode() + struct.pack(">IH", len(data), frame_flags) + data
    if tag_flags & 0x80:
        body = body.replace(b"\xff", b"\xff\0")
    return b"ID3" + struct.pack(">BxBI", version, tag_flags, len(body)) + body


def encode_id3v1(artist=b"", genre_index=JAZZ_INDEX):
    return struct.pack("3s30s30s64xB", b"TAG", b"Title", artist, genre_index)


def encode_ape(**items):
    body = b"".join(
        struct.pack("<II", len(value), 0) + key.replace("_", " ").encode() + b"\0" + value
        for key, value in items.items()
    )
    return body + struct.pack("<8sIII12x", b"APETAGEX", 2000, len(body) + 32, len(items))


def prefix_length(data, length=None):
    return struct.pack(">I", length or len(data)) + data


def read_metadata(path):
    with open_container(path) as container:
        return container.read_metadata()


@pytest.fixture
def read_content(tmp_path):
    def read_content(content):
        (path := tmp_path / "a.mp3").write_bytes(content)
        return read_metadata(path)

    return read_content


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, text) for text in ("80s", "2 Step", "8-bit", "1980", "Jazz, Funk")),
        ("(17)", "Rock"),
        ("143", "Salsa"),
        ("(255)", "Unknown"),
        ("255", "Unknown"),
        ("(255)Funk", "Unknown; Funk"),
        ("Unknown\0Funk", "Unknown; Funk"),
    ],
)
def test_read_tags_resolves_only_genre_indices(read_content, text, expected):
    assert read_content(encode_id3v2(TCON=text) + MP3).genre == expected


ID3_CASES = {
    "two_values": (encode_id3v2(TPE1="Alpha\0Beta"), b"", "Alpha; Beta"),
    "artists_frame": (encode_id3v2(TPE1="A & B", TXXX="ARTISTS\0A\0B"), b"", "A & B; A; B"),
    "utf16_without_bom": (encode_id3v2(3, TPE1=b"\1" + "Alpha".encode("utf-16le")), b"", "Alpha"),
    "unsynchronized": (encode_id3v2(3, 0x80, TPE1=UTF16_NAME), b"", "Alpha"),
    "length_indicator": (
        encode_id3v2(frame_flags=1, TPE1=prefix_length(b"\0" + LONG_NAME.encode())),
        b"",
        LONG_NAME,
    ),
    "compressed": (
        encode_id3v2(frame_flags=9, TPE1=prefix_length(zlib.compress(UTF16_NAME), len(UTF16_NAME))),
        b"",
        "Alpha",
    ),
    "v1_latin1": (b"", encode_id3v1("Café Trío".encode("latin-1")), "Café Trío"),
    "v1_windows_1252": (b"", encode_id3v1("Cœur".encode("cp1252")), "Cœur"),
    "v1_utf8": (b"", encode_id3v1("Café 東京".encode()), "Café 東京"),
    "v1_stale_padding": (b"", encode_id3v1(b"Alpha\0Old"), "Alpha"),
    "ape": (b"", encode_ape(Artist=b"Alpha\0Beta"), "Alpha; Beta"),
    "v2_over_ape": (encode_id3v2(TPE1="Alpha"), encode_ape(Artist=b"Old"), "Alpha"),
}


@pytest.mark.parametrize(("header", "footer", "expected"), ID3_CASES.values(), ids=ID3_CASES)
def test_read_tags_reads_mp3_artist(read_content, header, footer, expected):
    assert read_content(header + MP3 + footer).artist == expected


@pytest.mark.parametrize(
    ("frames", "genre"), [({"TIT2": "A"}, "Jazz"), ({"TCON": "House"}, "House")]
)
def test_read_tags_fills_missing_fields_from_id3v1(read_content, frames, genre):
    metadata = read_content(encode_id3v2(**frames) + MP3 + encode_id3v1(b"Alpha"))
    assert (metadata.artist, metadata.genre) == ("Alpha", genre)


def test_read_tags_reads_all_wavpack_values(tmp_path):
    write_audio(path := tmp_path / "a.wv", generate_noise())
    audio = path.read_bytes().partition(b"APETAGEX")[0]
    path.write_bytes(audio + encode_ape(Artist=b"Alpha\0Beta", Album_Artist=b"Gamma"))
    metadata = read_metadata(path)
    assert (metadata.artist, metadata.album_artist) == ("Alpha; Beta", "Gamma")


@pytest.mark.parametrize("key", ["ALBUM ARTIST", "ALBUMARTIST", "Album_Artist"])
def test_read_tags_accepts_album_artist_spellings(tmp_path, key):
    write_audio(path := tmp_path / "a.flac", generate_noise(), **{key: "Alpha"})
    assert read_metadata(path).album_artist == "Alpha"


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".m4a", ".wv", ".mka", ".caf"])
def test_read_tags_detects_format_from_content(tmp_path, suffix):
    tags = {"artist": "Émile 東京", "genre": "80s", "title": "A", "album": "B"}
    write_audio(path := tmp_path / f"a{suffix}", generate_noise(0.2), sample_rate=48_000, **tags)
    metadata = read_metadata(path.rename(tmp_path / "a.ogg"))
    assert {field: getattr(metadata, field) for field in tags} == tags


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(encode_id3v2(TPE1="Alpha", SYLT=b"\0") + MP3, id="truncated_frame"),
        pytest.param(
            MP3 + encode_ape(Artist=b"Alpha", Genre=b"X")[:-16] + b"\xff" * 16, id="count"
        ),
        pytest.param(
            MP3 + encode_ape(Artist=b"Alpha", Genre=b"X").replace(b"\1\0\0\0", b"\xff" * 4),
            id="value_size",
        ),
    ],
)
def test_file_source_tolerates_malformed_tag(tmp_path, content):
    (path := tmp_path / "a.mp3").write_bytes(content)
    read_samples(source := FileSource(path))
    assert source.seconds == pytest.approx(0.5, abs=0.1)
