import pytest

from distneuro import plotting


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [
        (0.0009, 12, ["0.001", "0.01", "0.1", "1", "10"]),
        (0.15, 8, ["0.2", "0.5", "1", "2", "5"]),
        (20, 30, ["20", "22", "24", "26", "28", "30"]),
    ],
)
def test_a_logarithmic_axis_has_several_plain_labels(low, high, labels, tmp_path):
    with plotting.picture(tmp_path / "plot.png") as figure:
        ax = figure.add_subplot(xscale="log", xlim=(low, high))
    assert [text.get_text() for text in ax.get_xticklabels() if low <= text.get_position()[0] <= high] == labels
