"""Score variants of the `recommended` config on the validation tracks. No test track is read.

python -m scripts.ablate --data gtzan "" augment.mixup=0 "augment.eq=0 seed=1"
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import jax
import numpy as np
from ml_collections import ConfigDict

from mgc_jax.config import get_segment_shape, load_config
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.labels import encode_labels
from mgc_jax.data.protocols import create_splits
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.data.sources.resolve import resolve_source
from mgc_jax.data.splits import Split
from mgc_jax.distributed.platform import enable_compilation_cache
from mgc_jax.evaluation.statistics import compute_accuracy_interval
from mgc_jax.experiments.datasets import prepare_training_dataset
from mgc_jax.inference.batching import SegmentBatcher
from mgc_jax.inference.calibration import Calibration
from mgc_jax.models.functional import FunctionalModel, Variables
from mgc_jax.runs.history import History
from mgc_jax.training.checkpointing import Checkpoint
from mgc_jax.training.gradient_fitter import create_trainer
from mgc_jax.training.train_state import create_model, create_train_state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("variants", nargs="+", help="each is a space-separated list of KEY=VALUE overrides")
    add("--data", required=True)
    add("--epochs", type=int, default=30)
    add("--shares", type=float, nargs="+", default=[0, 0.7, 1], help="of model.texture_share")
    args = parser.parse_args()
    enable_compilation_cache()
    for variant in args.variants:
        overrides = {"train.epochs": args.epochs, "train.refit": 0.0}
        overrides |= dict(override.split("=") for override in variant.split())
        config = load_config("recommended", overrides)
        dataset = prepare_training_dataset(config, resolve_source(args.data))
        split = create_splits(config, dataset)[0]
        variables = train_variables(config, dataset, split)
        scores = iter_validation_scores(config, dataset, split, variables, args.shares)
        print(variant or "recommended", *scores, sep="\n  ", flush=True)


def train_variables(config: ConfigDict, dataset: Dataset, split: Split) -> Variables:
    """Return the last epoch's variables, so that the validation tracks select no checkpoint."""
    # The per-epoch validation is not used, so one segment is enough.
    split = replace(
        split, segments=split.segments | {"validation": split.segments["validation"][:1]}
    )
    model = create_model(config, len(split.genres))
    trainer = create_trainer(model, config, dataset, split, streamed=False)
    checkpoint = trainer.train(Checkpoint(create_train_state(model, config), History([])))
    return jax.device_get(checkpoint.state.variables)


def iter_validation_scores(
    config: ConfigDict,
    dataset: Dataset,
    split: Split,
    variables: Variables,
    texture_weights: list[float],
) -> Iterator[str]:
    """Yield the track-level accuracy and calibrated log loss for each of `texture_weights`."""
    segments, indices = split.segments["validation"], split.get_track_indices("validation")
    starts = [segments[segments[:, 0] == index, 1] for index in indices]
    tracks = list(zip(ShardReader(dataset).iter_tracks(indices), starts, strict=True))
    labels = encode_labels((dataset.tracks[index].genre for index in indices), split.genres)
    for texture_weight in texture_weights:
        model_config = config.model.to_dict() | {"texture_share": texture_weight}
        model = FunctionalModel(
            model_config, len(split.genres), get_segment_shape(config), "float32"
        )
        outputs = SegmentBatcher(model, variables).predict_tracks(tracks)
        segment_probabilities = [track.non_silent_probabilities for track in outputs]
        calibration = Calibration.fit(segment_probabilities, labels)
        probabilities = np.stack(list(map(calibration.aggregate, segment_probabilities)))
        is_correct = probabilities.argmax(axis=1) == labels
        low, high = compute_accuracy_interval(
            is_correct, dataset.groups.group_ids[indices], len(indices)
        )
        log_loss = -np.log(probabilities[np.arange(len(labels)), labels]).mean()
        accuracy = f"{is_correct.mean():.1%} ({low:.1%} to {high:.1%})"
        yield f"model.texture_share={texture_weight}: {accuracy}, log loss {log_loss:.3f}"


if __name__ == "__main__":
    main()
