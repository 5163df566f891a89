"""The curves of a render denoiser's training."""

from studies.reports.canvas import render_plot
from studies.training_runs.render_report import build_training_section


def test_axes_are_labelled_with_plain_numbers():
    history = [
        {"number": number, "loss": loss, "validation_loss": loss, "learning_rate": 0.001**number}
        for number, loss in enumerate((0.0032, 0.0031), 1)
    ]
    for plot in build_training_section("Model", history, history).parts:
        drawing = render_plot(plot, "svg")["svg"].decode()
        assert ">0.00" in drawing
        assert "mathdefault" not in drawing
