import numpy as np

from mgc_jax.utils.graph import connect_equal_ids, factorize, group_by_shared_keys


def test_factorize_numbers_in_order_of_appearance():
    assert factorize("bab c").tolist() == [0, 1, 0, 2, 3]


def test_group_by_shared_keys_is_transitive():
    assert group_by_shared_keys(["a", "x", "ab", "", "b"]).tolist() == [0, 1, 0, 2, 0]


def test_group_by_shared_keys_follows_extra_edges():
    edges = connect_equal_ids(np.array([7, 3, 7, 5]))
    assert group_by_shared_keys(["", "", "a", "a"], edges).tolist() == [0, 1, 0, 0]
