import re

import pytest

from mgc_jax import UserError
from mgc_jax.data.records import Track
from mgc_jax.data.sources.manifest import read_manifest
from mgc_jax.data.sources.resolve import read_corpus
from tests.support.bucket_server import serve_bucket
from tests.support.files import create_empty_files

EXPECTED_TRACKS = [
    Track("a/Night train, é.mp3", "Old-Time / Historic", "Émile", "test"),
    Track("b.mp3", "<b>x</b>", "", "validation"),
]
COMMAS = (
    'path,genre,artist,split\n"a/Night train, é.mp3",Old-Time / Historic,Émile,test\n'
    "b.mp3,<b>x</b>,,validation\n"
)
SEMICOLONS = COMMAS.replace(",", ";").replace('"a/Night train; é.mp3"', "a/Night train, é.mp3")
DIALECTS = {
    "commas": COMMAS,
    "bom-crlf": "\ufeff" + COMMAS.replace("\n", "\r\n"),
    "cr": COMMAS.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "sep-line": "sep=;\n" + SEMICOLONS,
    "title": 'My 12" records, by path and genre;;;\n;;;\n' + SEMICOLONS,
    "header-case": COMMAS.replace("path,genre,artist,split", ' Path , "GENRE",Artist,Split'),
    "spaces": SEMICOLONS.replace(";", " ; "),
    "empty-rows": COMMAS.replace("\n", "\n,,,\n\n"),
    "extra-columns": "".join(f",{line},note,\n" for line in COMMAS.splitlines()),
    "backslashes": COMMAS.replace("a/N", ".\\a\\N"),
    "split-aliases": COMMAS.replace("validation", "Val").replace("test", "TESTING"),
    "repeated-row": COMMAS.replace("split\n", "split\nb.mp3,<b>x</b>,,validation\n"),
    "no-final-newline": COMMAS.rstrip(),
    "cp1252": COMMAS.encode("cp1252"),
    "utf-16": SEMICOLONS.replace(";", "\t").replace("\n", "\r").encode("utf-16"),
    "quoted-tabs": re.sub(r"[^;\n]+", r'"\g<0>"', SEMICOLONS).replace(";", "\t"),
    "hugging-face": COMMAS.replace("path,genre", "file_name,label"),
    "itunes": COMMAS.replace("path,genre,artist", "Location,Genre,Artist"),
    "record-label": "".join(f"label,{line}\n" for line in COMMAS.splitlines()),
    "streamed-track": COMMAS + ",Pop,Ada,\n",
    "several-genres": COMMAS.replace("Historic", "Historic;Folk"),
}


def write_manifest(directory, content):
    path = directory / "list.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("dialect", DIALECTS)
def test_read_manifest_accepts_dialect(tmp_path, dialect):
    corpus = read_manifest(write_manifest(tmp_path, DIALECTS[dialect]))
    assert corpus.root == tmp_path
    assert corpus.tracks == EXPECTED_TRACKS


@pytest.mark.parametrize(
    ("content", "pattern"),
    [
        pytest.param(b"path,genre\n\x81\x8d,pop\n", "UTF-8", id="other-encoding"),
        pytest.param("", "path and genre", id="empty"),
        pytest.param("id,mood\n1,sad\n", "path and genre.*id,mood", id="other-header"),
        pytest.param("path,genre\n", "no tracks", id="no-rows"),
        pytest.param("path,genre,Genre\na.mp3,pop,rock\n", "two columns.*genre", id="two-genres"),
        pytest.param("path,genre\n\na, b.mp3,pop\n", "Line 3 .*','", id="extra-cell"),
        pytest.param('path,genre\n"a.mp3,pop\nb.mp3,rock\n', "quote.*line 3", id="open-quote"),
        pytest.param("path,genre\n,pop\n", "Line 2 .* no path", id="no-path"),
        pytest.param("path,genre,split\na.mp3,pop,holdout\n", "Line 2 .*holdout", id="split"),
    ],
)
def test_read_manifest_rejects_invalid_content(tmp_path, content, pattern):
    path = write_manifest(tmp_path, content)
    with pytest.raises(UserError, match=pattern) as error:
        read_manifest(path)
    assert str(path) in str(error.value)


def test_read_manifest_unescapes_formulas(tmp_path):
    corpus = read_manifest(write_manifest(tmp_path, "path,genre\n'=1+1.mp3,Rock\n"))
    assert corpus.tracks == [Track("=1+1.mp3", "Rock")]


def test_read_manifest_assigns_unmarked_rows_to_training(tmp_path):
    path = write_manifest(tmp_path, "path,genre,split\na.mp3,pop,\nb.mp3,pop,test\n")
    assert [track.part for track in read_manifest(path).tracks] == ["train", "test"]


def test_read_manifest_keeps_quotes_of_unquoted_tab_separated_cells(tmp_path):
    content = 'artist\tpath\tgenre\n"12 mix\ta.mp3\tDub\nx\tb.mp3\tPop\n7"\tc.mp3\tSka\n'
    assert read_manifest(write_manifest(tmp_path, content)).tracks == [
        Track("a.mp3", "Dub", '"12 mix'),
        Track("b.mp3", "Pop", "x"),
        Track("c.mp3", "Ska", '7"'),
    ]


def test_read_manifest_joins_directory_and_file_name_columns(tmp_path):
    path = write_manifest(tmp_path, "Genre;Path;Filename;\nDub;m\\;a.mp3;\n")
    assert read_manifest(path).tracks == [Track("m/a.mp3", "Dub")]


def test_read_corpus_adds_artists_to_gtzan_manifest(tmp_path):
    create_empty_files(tmp_path, "all/blues/blues.00000.wav", "all/blues/blues.00001.wav")
    path = write_manifest(tmp_path, "filename,label\nblues.00000.wav,blues\nblues.00001.wav,blues")
    assert read_corpus(path).tracks == [
        Track(f"all/blues/blues.0000{number}.wav", "blues", "GTZAN artist 1") for number in (0, 1)
    ]


@pytest.mark.parametrize("source", ["gs://bucket/music/metadata.csv", "gs://bucket/music"])
def test_read_corpus_reads_remote_manifest(source):
    names = [
        "a.mp3",
        "C:\\Music\\m\\b.mp3",
        "gs://bucket/music/m/c.mp3",
        "/home/m/d.mp3",
        "m/\u00e9.mp3",
    ]
    paths = ["m/a.mp3", "m/b.mp3", "m/c.mp3", "m/d.mp3", "m/e\u0301.mp3"]
    content = "split,path,genre\n" + "".join(f"test,{name},Dub\n" for name in names)
    with serve_bucket() as bucket:
        bucket.put_object("music/metadata.csv", content.encode("utf-8-sig"))
        for path in paths:
            bucket.put_object(f"music/{path}", b"audio")
        assert read_corpus(source).tracks == [Track(path, "Dub", part="test") for path in paths]
