"""The keys that several formats share, and helpers to read them."""

from pathlib import Path


def parse_keys(text):
    return set(text.split())


CONFIG_SECTION_KEYS = {
    "augment": parse_keys("band_mask crop eq mel_warp mixup time_mask time_warp waveform"),
    "corpus": parse_keys("genres_from max_seconds max_tracks merge_genres"),
    "features": parse_keys("bands fft_size hop max_frequency sample_rate"),
    "model": parse_keys("architecture channels depth dropout feed_forward head_width heads"),
    "split": parse_keys("folds protocol seed test_fraction validation_fraction"),
    "train": parse_keys(
        "backend balance batch_size best_by checkpoint_minutes epochs feed label_smoothing "
        "learning_rate min_learning_rate patience plateau precision refit schedule weight_decay"
    ),
}
CONFIG_KEYS = parse_keys("augment corpus features model seed segment_seconds split train")

FEATURE_KEYS = parse_keys("sample_rate fft_size hop bands max_frequency kind")

PARAMETER_NAMES = parse_keys(
    """
    blocks/0/conv/kernel blocks/0/norm/bias blocks/0/norm/scale
    blocks/1/conv/kernel blocks/1/norm/bias blocks/1/norm/scale
    encoder/layers/0/attention/key/bias encoder/layers/0/attention/key/kernel
    encoder/layers/0/attention/output/bias encoder/layers/0/attention/output/kernel
    encoder/layers/0/attention/query/bias encoder/layers/0/attention/query/kernel
    encoder/layers/0/attention/value/bias encoder/layers/0/attention/value/kernel
    encoder/layers/0/attention_norm/bias encoder/layers/0/attention_norm/scale
    encoder/layers/0/contract/bias encoder/layers/0/contract/kernel
    encoder/layers/0/expand/bias encoder/layers/0/expand/kernel
    encoder/layers/0/feed_forward_norm/bias encoder/layers/0/feed_forward_norm/scale
    encoder/norm/bias encoder/norm/scale
    head/bias head/kernel hidden/bias hidden/kernel
    """
)
BATCH_STAT_NAMES = parse_keys(
    "blocks/0/norm/mean blocks/0/norm/var blocks/1/norm/mean blocks/1/norm/var"
)

CLASSICAL_OVERRIDES = {"segment_seconds": 0.4}


def read_header(path):
    return Path(path).read_text(encoding="utf-8").splitlines()[0]
