"""Measure the time and memory of each command, by corpus size.

    python -m scripts.scale_benchmark --music path/to/gtzan

Each corpus consists of symlinks to the MP3s under --music. The model is a tiny CNN, so the results
show the pipeline's overhead. Its segment and batch sizes differ from those of every config.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.processes import MGC_COMMAND, measure_command

OVERRIDE_FLAGS = (
    "--config.model.channels=[4,8]",
    "--config.segment_seconds=5",
    "--config.train.batch_size=50",
    "--config.train.epochs=1",
)
AUGMENTATION_FLAG = "--config.augment.waveform=['stretch','pitch','noise','compress']"
MAX_AUGMENTED_TRACKS = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--music", required=True, type=Path)
    parser.add_argument("--tracks", type=int, nargs="+", default=[100, 1000, 10_000])
    args = parser.parse_args()
    clips = sorted(args.music.resolve().rglob("[!.]*.mp3"))
    with TemporaryDirectory() as directory:
        os.environ["MGC_CACHE_DIR"] = f"{directory}/cache"
        for track_count in args.tracks:
            corpus = Path(directory, str(track_count), "music")
            link_corpus(clips, corpus, track_count)
            for label, command in iter_commands(corpus, corpus.parent, track_count):
                usage = measure_command(command)
                print(f"{track_count:6,} tracks  {label:<24} {usage}", flush=True)


def link_corpus(clips: list[Path], corpus: Path, track_count: int) -> None:
    """Create `track_count` symlinks to evenly spaced `clips`, keeping their genre directories."""
    selected_clips = clips[:: len(clips) // track_count or 1]
    for index, clip in enumerate(islice(cycle(selected_clips), track_count)):
        (genre_directory := corpus / clip.parent.name).mkdir(parents=True, exist_ok=True)
        (genre_directory / f"{index}.mp3").symlink_to(clip)


def iter_commands(
    corpus: Path, output_directory: Path, track_count: int
) -> Iterator[tuple[str, list[str]]]:
    """Yield the label and the command line of each workload, in dependency order."""
    run, model_file = f"{output_directory}/run", f"{output_directory}/model.safetensors"
    flags = ["--config", "cnn", "--data", str(corpus), *OVERRIDE_FLAGS]
    compare_flags = ["--seeds", "2", "--workdir", f"{output_directory}/comparison"]
    evaluate_code = f"import mgc_jax; mgc_jax.evaluate({run!r})"
    yield "prepare", [*MGC_COMMAND, "prepare", *flags]
    yield "prepare, already done", [*MGC_COMMAND, "prepare", *flags]
    yield "train, with its report", [*MGC_COMMAND, "train", *flags, "--workdir", run]
    yield "evaluate", [*MGC_COMMAND, "evaluate", run]
    yield "evaluate, from Python", [sys.executable, "-c", evaluate_code]
    yield "export", [*MGC_COMMAND, "export", run, "--output", model_file]
    yield "compare, two seeds", [*MGC_COMMAND, "compare", *flags, *compare_flags]
    if track_count <= MAX_AUGMENTED_TRACKS:
        yield "prepare, augmented", [*MGC_COMMAND, "prepare", *flags, AUGMENTATION_FLAG]


if __name__ == "__main__":
    main()
