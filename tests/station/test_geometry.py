import pytest
from hypothesis import given
from hypothesis import strategies as st

from station import geometry

SIZES = st.tuples(st.integers(1, 100_000), st.integers(1, 100_000))


@given(SIZES, SIZES)
def test_a_fitted_size_touches_its_box_and_keeps_its_aspect(size, box):
    width, height = geometry.fit(size, box, enlarge=True)
    assert 1 <= width <= box[0]
    assert 1 <= height <= box[1]
    assert width == box[0] or height == box[1]
    assert abs(width * size[1] - height * size[0]) <= max(size)


@pytest.mark.parametrize(("enlarge", "fitted"), [(False, (40, 15)), (True, (160, 60))])
def test_a_small_region_is_enlarged_only_on_request(enlarge, fitted):
    size = geometry.region_size((80, 60), (0.5, 0.25, 1, 0.5))
    assert geometry.fit(size, (160, 120), enlarge=enlarge) == fitted
