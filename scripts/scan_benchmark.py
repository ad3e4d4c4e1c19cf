"""Measure the time and memory of `mgc predict`, by file duration and file count.

    python -m scripts.scan_benchmark --model runs/gtzan --music path/to/gtzan

--music must hold MP3s of about 30 s. Long files are concatenations of them, and large directories
are symlinks to them.
"""

import argparse
import subprocess
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.processes import MGC_COMMAND, measure_command

DURATIONS_MINUTES = 30, 180
FILE_COUNTS = 1000, 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--music", required=True, type=Path)
    args = parser.parse_args()
    clips = sorted(args.music.resolve().rglob("[!.]*.mp3"))
    command = [*MGC_COMMAND, "predict", "--model", args.model]
    subprocess.run([*command, clips[0]], check=True, capture_output=True)  # Compiles the model.
    with TemporaryDirectory() as directory:
        for index, (label, path) in enumerate(create_inputs(clips, Path(directory))):
            usage = measure_command([*command, str(path), "--output", f"{directory}/{index}.jsonl"])
            print(f"{label:<24} {usage}", flush=True)


def create_inputs(clips: list[Path], directory: Path) -> Iterator[tuple[str, Path]]:
    """Create each input in `directory`, and yield its label and path."""
    yield "one clip", clips[0]
    for minutes in DURATIONS_MINUTES:
        with (long_file := directory / f"{minutes}.mp3").open("wb") as file:
            file.writelines(clip.read_bytes() for clip in islice(cycle(clips), 2 * minutes))
        yield f"one file of {minutes} minutes", long_file
    for file_count in FILE_COUNTS:
        (link_directory := directory / str(file_count)).mkdir()
        for index, clip in enumerate(islice(cycle(clips), file_count)):
            (link_directory / f"{index:05}.mp3").symlink_to(clip)
        yield f"{file_count:,} clips", link_directory


if __name__ == "__main__":
    main()
