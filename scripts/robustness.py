"""Count the test tracks whose predicted genre is unchanged by a different gain or encoding.

python -m scripts.robustness --run runs/gtzan --music path/to/gtzan
"""

import argparse
import csv
from operator import eq
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import mgc_jax
from mgc_jax.audio.encoding import write_audio
from mgc_jax.audio.file_source import FileSource
from mgc_jax.runs.directory import RunDirectory


class Encoding(NamedTuple):
    suffix: str
    sample_rate: int
    channel_gains: list[float]


ENCODINGS = {
    "20 dB lower gain, as 16-bit WAV": Encoding(".wav", 22_050, [0.1]),
    "48 kHz stereo AAC": Encoding(".m4a", 48_000, [1.0, 1.0]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", required=True, type=Path, help="its test tracks are used")
    parser.add_argument("--music", required=True, type=Path)
    args = parser.parse_args()
    with RunDirectory(args.run).predictions_table_file.open(encoding="utf-8") as file:
        paths = [args.music / row["path"] for row in csv.DictReader(file)]
    classifier = mgc_jax.load(args.run)
    original_genres = [prediction.genre for prediction in classifier.predict(paths)]
    for label, encoding in ENCODINGS.items():
        with TemporaryDirectory() as directory:
            transcoded_paths = transcode_files(paths, Path(directory), encoding)
            genres = [prediction.genre for prediction in classifier.predict(transcoded_paths)]
        match_count = sum(map(eq, original_genres, genres))
        print(f"{label}: the same genre for {match_count} of {len(paths)} tracks", flush=True)


def transcode_files(paths: list[Path], output_directory: Path, encoding: Encoding) -> list[Path]:
    output_paths = [output_directory / f"{index}{encoding.suffix}" for index in range(len(paths))]
    for path, output_path in zip(paths, output_paths, strict=True):
        samples = np.concatenate(list(FileSource(path).iter_blocks(encoding.sample_rate)))
        channels = np.outer(encoding.channel_gains, samples).astype(np.float32)
        write_audio(output_path, channels, sample_rate=encoding.sample_rate)
    return output_paths


if __name__ == "__main__":
    main()
