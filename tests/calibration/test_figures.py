"""The reliability plot."""

from matplotlib.figure import Figure
from PIL import Image

from jaxcore import calibration


def test_the_reliability_plot(tmp_path, monkeypatch):
    calibration.draw_reliability_plot([1.0], [0.4], tmp_path / "one.png", title=r"$\oops{$ 猫 שלום")
    with Image.open(tmp_path / "one.png") as image:
        assert image.width == image.height
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.extend(figure.axes))
    calibration.draw_reliability_plot([0.5, 1], [0.1, 0.9], tmp_path / "two.png", ece=0.0, nll=1.5)
    assert [text.get_text() for text in drawn[0].get_legend().texts] == [
        "Model",
        "Ideal",
        "ECE = 0%",
        "NLL = 1.5000",
    ]
    bars = [(bar.get_x(), bar.get_height(), bar.get_hatch()) for bar in drawn[0].patches]
    assert bars == [(0, 0.1, None), (0.5, 0.9, None), (0, 0.25, "//"), (0.5, 0.75, "//")]
