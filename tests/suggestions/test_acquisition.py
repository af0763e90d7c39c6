import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mlworker.ml.core.arrays import unit_rows
from mlworker.ml.suggest.acquisition import choose_covering, choose_uncertain, herd


def clusters(count, size):
    noise = 0.03 * np.random.default_rng(0).normal(size=(count * size, count))
    return unit_rows((np.repeat(np.eye(count), size, axis=0) + noise).astype(np.float32))


@given(seed=st.integers(0, 10_000), count=st.integers(0, 40), labelled=st.integers(0, 5))
def test_herding_takes_the_greatest_gain_at_each_step(seed, count, labelled):
    rng = np.random.default_rng(seed)
    pca_features, known = (unit_rows(rng.normal(size=(rows, 4)).astype(np.float32)) for rows in (count, labelled))
    uncertainty = rng.random(count).astype(np.float32)

    def covered(rows):
        cosines = (pca_features @ np.concatenate([known, pca_features[rows]]).T).max(axis=1)
        return uncertainty @ np.exp(-(2 - 2 * cosines) / 0.7**2)

    chosen = herd(pca_features, uncertainty, known, 6, 0.7).tolist()

    assert len(set(chosen)) == min(6, count)
    for step in range(len(chosen)):
        assert covered(chosen[: step + 1]) > max(covered([*chosen[:step], row]) for row in range(count)) - 1e-3


def test_the_first_picks_cover_every_kind_of_image_that_has_no_label():
    pca_features = clusters(8, 30)

    assert sorted(choose_covering(pca_features, pca_features[:1], 7) // 30) == [1, 2, 3, 4, 5, 6, 7]


def test_later_picks_are_uncertain_and_unlike_each_other():
    pca_features = clusters(8, 30)
    uncertainty = np.repeat([0.01, 0.9, 0.01, 0.5, 0.01, 0.01, 0.7, 0.01], 30).astype(np.float32)

    assert (choose_uncertain(pca_features, uncertainty, pca_features[:0], 3) // 30).tolist() == [1, 6, 3]
