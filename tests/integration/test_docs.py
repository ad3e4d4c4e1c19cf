"""The manual's examples run, and its links and settings match the product."""

import inspect
import re
import shlex
import shutil

import pytest

import mgc_jax
from mgc_jax.audio.encoding import write_audio
from mgc_jax.config import get_corpus_config, load_config
from mgc_jax.config.schema import FIELD_TYPES
from mgc_jax.data.caveats import CaveatCode
from mgc_jax.data.labels import get_merged_genres
from mgc_jax.data.sources.resolve import read_corpus
from mgc_jax.experiments import entry_points
from tests.support.configs import SMALL_OVERRIDES, TINY_CONFIG
from tests.support.files import REPOSITORY_ROOT, read_csv
from tests.support.processes import run_python
from tests.support.signals import synthesize_music

DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"
PAGES = [*REPOSITORY_ROOT.glob("*.md"), *DOCS_DIRECTORY.glob("*.md")]


def read_page(name):
    return (DOCS_DIRECTORY / name).read_text()


def read_example(page_name, index=0, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", read_page(page_name), re.DOTALL)[index]


def read_commands(page_name):
    text = read_page(page_name).replace("\\\n", "")
    return [shlex.split(line) for line in re.findall(r"^mgc (.*)", text, re.MULTILINE)]


@pytest.fixture
def working_directory(corpus_copy, tmp_path, monkeypatch):
    """A current directory with the `music` and `song.mp3` that the examples name."""
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "song.mp3", synthesize_music(15))
    return tmp_path


@pytest.mark.slow
def test_training_example_runs_without_main_guard(working_directory):
    code = read_example("usage.md").replace('"cnn_te"', repr(TINY_CONFIG))
    (working_directory / "example.py").write_text(code)
    output = run_python("example.py")
    assert re.search(r"^song.mp3 (ambient|dub|techno) 0\.\d+$", output, re.MULTILINE)


@pytest.mark.slow
def test_prediction_example_runs(trained_run, working_directory, capsys):
    shutil.copytree(trained_run.path, "runs/mine")
    exec(read_example("predict.md"), {})
    song, first_span, second_span, _ = capsys.readouterr().out.splitlines()
    assert song.endswith("(16,)")
    assert first_span.split()[1] == second_span.split()[0] == "9.66"


@pytest.mark.slow
def test_scan_example_runs(trained_run, working_directory):
    shutil.copytree(trained_run.path, "runs/mine")
    exec(read_example("predict.md", 1), {})
    assert len(read_csv("genres.csv")) == 48


@pytest.mark.slow
def test_custom_model_example_trains_predicts_and_compares(working_directory, run_cli):
    shutil.copy(next(working_directory.glob("music/dub/*")), "song.mp3")
    (working_directory / "peak_cnn.py").write_text(read_example("models.md"))
    train, predict, compare = read_commands("models.md")
    overrides = SMALL_OVERRIDES | {"train.epochs": 4}
    flags = [f"--config.{key}={value}" for key, value in overrides.items()]
    assert run_cli(*train, *flags).status == 0
    assert "\ndub " in run_cli(*predict).stdout
    assert "\npeak_cnn " in run_cli(*compare, *flags).stdout


@pytest.mark.slow
def test_comparison_example_runs(working_directory, capsys):
    exec(read_example("comparing.md").replace("[3, 6]", "[3]"), {})
    assert re.search(r"^\d svc model.cost=10 segment_seconds=3 ", capsys.readouterr().out, re.M)


def test_reproduction_commands_name_valid_configs_and_keys(monkeypatch, run_cli):
    variant_counts = []

    def count_variants(variants, *_):
        variant_counts.append(len(variants))
        raise mgc_jax.UserError("The variants are valid.")

    monkeypatch.setattr(entry_points, "run_comparison", count_variants)
    commands = [command for command in read_commands("results.md") if command[0] == "compare"]
    errors = [run_cli(*command).stderr for command in commands]
    assert len(variant_counts) == len(commands) >= 3, errors


def test_merge_example_renames_genre():
    config = load_config("cnn_te")
    exec(read_example("corpora.md"), {"config": config})
    corpus_config = get_corpus_config(load_config(config))
    assert get_merged_genres(["alt. rock"], corpus_config) == {"alt. rock": "Rock"}


@pytest.mark.parametrize("is_downloaded", [True, False])
def test_corpus_file_example_lists_tracks(corpus, file_server, tmp_path, is_downloaded):
    code = read_example("corpora.md", 1)
    if is_downloaded:
        shutil.make_archive(file_server.directory / "mine", "zip", corpus)
        code = code.replace("sha256:0123abcd", file_server.compute_checksum("mine.zip"))
    else:
        shutil.copytree(corpus, tmp_path / "audio")
        code = re.sub(r", \[Download.*\]", "", code)
    (tmp_path / "mine.py").write_text(code)
    listed = read_corpus(tmp_path / "mine.py")
    assert listed.name == "mine"
    assert len(listed.tracks) == 48
    assert listed.tracks[2].artist == "01"


def test_manifest_example_is_read(tmp_path):
    (tmp_path / "list.csv").write_text(read_example("corpora.md", language="csv"))
    genres = {track.path: track.genre for track in read_corpus(tmp_path / "list.csv").tracks}
    assert genres["songs/Two, live.flac"] == "Techno"


def test_usage_documents_every_config_key():
    documented_keys = set()
    for cell in re.findall(r"^\| (`.*?) \|", read_page("usage.md"), re.MULTILINE):
        first_key, *other_keys = re.findall(r"`(.*?)`", cell)
        section = first_key.partition(".")[0]
        documented_keys |= {first_key, *(section + key for key in other_keys)}
    assert FIELD_TYPES.keys() - documented_keys == set()


@pytest.mark.parametrize("code", CaveatCode)
def test_formats_documents_every_caveat_code(code):
    assert f"`{code}`" in read_page("formats.md")


@pytest.mark.parametrize(
    "name", [name for name in mgc_jax.__all__ if name.isalpha() and name.islower()]
)
def test_api_reference_matches_signature(name):
    [documented] = re.findall(rf"^\| `{name}\((.*?)\)` \|", read_page("api.md"), re.MULTILINE)
    expected = inspect.signature(getattr(mgc_jax, name)).parameters
    assert re.findall(r"(?:^|, )(\w+)", documented) == list(expected)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
