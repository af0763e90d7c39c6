from xml.etree.ElementTree import fromstring

from hypothesis import given
from hypothesis import strategies as st

from labeler.charts import HEIGHT, WIDTH, Axis, Series, line_chart

values = st.none() | st.just(float("nan")) | st.floats(1e-9, 1e6) | st.just(0)


@given(st.lists(st.tuples(st.integers(0, 10**6), values), max_size=20), st.booleans())
def test_any_points_stay_within_the_picture(points, log):
    chart = fromstring(line_chart([Series("one", points)], x=Axis("x", whole=True), y=Axis("y", log=log)))
    for point in chart.find("{*}polyline").get("points").split():
        left, down = map(float, point.split(","))
        assert 0 <= left <= WIDTH
        assert 0 <= down <= HEIGHT


def test_names_stay_text_and_shares_read_as_percent():
    series = [Series("<script>", [(0, 0.1), (500, 0.002)]), Series("b", [])]
    chart = line_chart(series, x=Axis("labels"), y=Axis("wrong", percent=True, log=True))
    assert {"<script>", "0.1%", "1%", "10%", "500"} <= set(fromstring(chart).itertext())
