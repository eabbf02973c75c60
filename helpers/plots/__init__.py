"""The look of every figure. Importing this package applies the course's style."""

import io
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from helpers.settings import FIGURES

plt.style.use(Path(__file__).with_name("course.mplstyle"))

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, GREY = "#CC79A7", "#56B4E9", "#555555"
INDIGO = "#332288"  # from Paul Tol's palette: there are more methods than those colours

# One colour for each part of BERT, in every diagram.
PARTS = {
    "token": ORANGE,
    "position": SKY,
    "segment": GREEN,
    "attention": BLUE,
    "feed-forward": PINK,
    "norm": GREY,
    "head": RED,
}


def render(figure: Figure, name: str | None = None) -> bytes:
    """Close the figure and return its PNG. With a name, also write it to figures/."""
    png = io.BytesIO()
    figure.savefig(png, format="png", bbox_inches="tight", metadata={"Software": None})
    plt.close(figure)
    if name:
        FIGURES.mkdir(parents=True, exist_ok=True)
        (FIGURES / f"{name}.png").write_bytes(png.getvalue())
    return png.getvalue()


def show(figure: Figure, name: str | None = None, *, alt: str) -> None:
    """Display a figure in a notebook, with a description for readers who cannot see it."""
    from IPython.display import Image, display

    # Colab's IPython 7 has no `alt` argument, so the text goes straight into the metadata.
    display(Image(render(figure, name), metadata={"alt": alt}))
