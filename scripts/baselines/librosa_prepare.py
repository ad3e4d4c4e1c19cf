"""The baseline for `mgc prepare`: log-mels from librosa, in a process pool.

Arguments: CORPUS_DIRECTORY OUTPUT_DIRECTORY
"""

import multiprocessing.pool
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
from librosa import load, power_to_db
from librosa.feature import melspectrogram
from threadpoolctl import threadpool_limits


def main(corpus: Path, output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    with create_pool() as pool:
        pool.map(partial(save_log_mel, output_directory), sorted(corpus.glob("*/*")), chunksize=8)


def create_pool() -> multiprocessing.pool.Pool:
    """Fork one single-threaded worker per core. Forking imports librosa only once."""
    core_count = len(os.sched_getaffinity(0))
    return multiprocessing.get_context("fork").Pool(core_count, threadpool_limits, [1])


def compute_log_mel(path: Path) -> np.ndarray:
    """Return the float16 log-mels of the audio file `path`, `[frames, bands]`."""
    return power_to_db(melspectrogram(y=load(path)[0]), top_db=None).T.astype(np.float16)


def save_log_mel(output_directory: Path, path: Path) -> None:
    np.save(output_directory / path.stem, compute_log_mel(path))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
