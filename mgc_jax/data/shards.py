"""The shard format: a TFDS dataset in ArrayRecord files.

A record is a chunk of one track's frames. Records are ordered by track and variant, so the table
of tracks is their only index.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordWriter
from tensorflow_datasets.proto import tf_example_pb2

from mgc_jax.data.dataset import CorruptDatasetError
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.frame_buffer import Frames, iter_chunks
from mgc_jax.storage.record_files import ShardedRecords
from mgc_jax.storage.transfer import copy_file

RECORD_FRAMES = 256
TFDS_SPLIT = "tracks"  # The only one. Each run makes its own split, so no protocol prepares again.
_TFDS_INFO_FILE = "dataset_info.json"
# Any other `OSError`, such as a denied permission, implies nothing about the content.
_CORRUPTION_ERRORS = FileNotFoundError, RuntimeError, LookupError, ValueError


def count_records(frame_counts: Any) -> Any:
    """Return the records that hold `frame_counts`, an integer or an array."""
    return -(-frame_counts // RECORD_FRAMES)


def format_shard_name(features: FeatureConfig, shard_index: int, shard_count: int) -> str:
    return f"{features.kind}-{TFDS_SPLIT}.array_record-{shard_index:05}-of-{shard_count:05}"


def write_shard(
    path: Path,
    tracks: Iterable[tuple[str, Sequence[Frames]]],
    start_index: int,
    features: FeatureConfig,
) -> None:
    """Write each track's genre and variants to the local `path`, numbered from `start_index`."""
    schema = _create_schema(features)
    try:
        with closing(ArrayRecordWriter(str(path), "group_size:1,uncompressed")) as writer:
            for index, (genre, variants) in enumerate(tracks, start_index):
                track_fields = {"track": index, "genre": genre.encode(errors="backslashreplace")}
                for variant, frames in enumerate(variants):
                    for start, chunk in iter_chunks(frames, RECORD_FRAMES):
                        chunk_fields = {"frames": chunk, "variant": variant, "start": start}
                        writer.write(schema.serialize_example(track_fields | chunk_fields))
    except RuntimeError as error:  # As ArrayRecord reports a full disk.
        raise OSError(
            f"Could not write a shard ({error}). The same command resumes after the finished ones."
        ) from error


def write_tfds_metadata(
    directory: Path, features: FeatureConfig, record_counts: list[int], total_bytes: int
) -> None:
    """Describe the shards in `directory`, which have `record_counts` records, to TFDS."""
    split = tfds.core.SplitInfo(name=TFDS_SPLIT, shard_lengths=record_counts, num_bytes=total_bytes)
    with TemporaryDirectory() as staging_directory:  # TFDS's own writes are not atomic.
        Path(staging_directory, format_shard_name(features, 0, 1)).touch()  # It names the split.
        template = tfds.core.ShardedFileTemplate(
            data_dir=staging_directory, dataset_name=features.kind, filetype_suffix="array_record"
        )
        tfds.folder_dataset.write_metadata(
            data_dir=staging_directory,
            features=_create_schema(features),
            split_infos=[split],
            version="1.0.0",
            filename_template=template,
            check_data=False,
        )
        for path in Path(staging_directory).glob("*.json"):
            copy_file(path, directory / path.name)


def open_shards(directory: Path, features: FeatureConfig) -> ShardedRecords:
    """Return the records of all the shards that `directory`'s TFDS metadata lists."""
    [split] = json.loads((directory / _TFDS_INFO_FILE).read_bytes())["splits"]
    counts = list(map(int, split["shardLengths"]))
    names = [format_shard_name(features, index, len(counts)) for index in range(len(counts))]
    return ShardedRecords([directory / name for name in names], counts, int(split["numBytes"]))


def decode_frames(records: Iterable[bytes], features: FeatureConfig) -> np.ndarray:
    """Return the frames of consecutive `records`. TFDS's own decoding is several times slower."""
    examples = map(tf_example_pb2.Example.FromString, records)
    content = b"".join(
        example.features.feature["frames"].bytes_list.value[0] for example in examples
    )
    return np.frombuffer(content, features.dtype).reshape(-1, features.feature_dim)


@contextmanager
def report_corruption(directory: Path) -> Iterator[None]:
    """Raise `CorruptDatasetError` if the body finds a missing or invalid file in `directory`."""
    try:
        yield
    except _CORRUPTION_ERRORS as error:
        raise CorruptDatasetError.from_cause(directory, error) from error


def _create_schema(features: FeatureConfig) -> Any:
    return tfds.features.FeaturesDict(
        {
            "frames": tfds.features.Tensor(
                shape=(None, features.feature_dim), dtype=features.dtype, encoding="bytes"
            ),
            "track": np.int64,
            "genre": tfds.features.Text(),
            "variant": np.int64,
            "start": np.int64,
        }
    )
