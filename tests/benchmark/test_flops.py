from mgc_jax.benchmark.flops import count_flops
from mgc_jax.config import load_config
from mgc_jax.training.train_state import create_model


def count_config_flops(config_name):
    return count_flops(create_model(load_config(config_name), num_classes=10), batch_size=2)


def test_count_flops_matches_hand_count():
    first_conv = 128 * 128 * 9 * 32
    convs = first_conv + 3 * 64 * 64 * 9 * 32 * 64
    encoder = 2 * 64 * (4 * 256 * 256 + 2 * 64 * 256 + 2 * 256 * 512)
    multiply_adds = convs + encoder + 256 * 64 + 64 * 10
    train_flops, infer_flops = count_config_flops("cnn_te")
    assert infer_flops == 2 * multiply_adds
    assert train_flops == 2 * (3 * multiply_adds - first_conv)  # The input needs no gradient.


def test_count_flops_includes_every_recurrent_step():
    convs = 5 * 56 * (636 * 128 + 314 * 56 + 153 * 56)
    lstm = 76 * (56 + 96) * 4 * 96
    _, infer_flops = count_config_flops("crnn")
    assert infer_flops == 2 * (convs + lstm + 96 * 64 + 64 * 10)
