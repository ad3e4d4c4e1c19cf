"""The baseline for `mgc predict`: prints each file's genre, using librosa and PyTorch.

Arguments: MODEL.npz FILE...
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from scripts.baselines.librosa_prepare import compute_log_mel, create_pool
from scripts.baselines.torch_models import create_torch_model
from scripts.baselines.weights import load_jax_weights


def main(model_file: Path, *paths: Path) -> None:
    map_paths = create_pool().imap if len(paths) > 1 else map
    log_mels = map_paths(compute_log_mel, paths)
    arrays = dict(np.load(model_file))
    metadata = json.loads(arrays.pop("metadata").item())
    segment_frames, genres = metadata["segment_frames"], metadata["genres"]
    segment_shape = [segment_frames, metadata["features"]["bands"]]
    model = create_torch_model(metadata["model"], len(genres), segment_shape)
    load_jax_weights(model, {name: torch.tensor(array) for name, array in arrays.items()})
    model.eval().to(memory_format=torch.channels_last)
    with torch.inference_mode():
        for frames in log_mels:
            segments = torch.from_numpy(frames).unfold(0, segment_frames, segment_frames).mT
            print(genres[model(segments).softmax(1).mean(0).argmax()])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
