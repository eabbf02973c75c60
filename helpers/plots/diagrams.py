"""Boxes and arrows, for the diagrams of notebooks 00 to 08."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from helpers.plots import GREY

Point = tuple[float, float]


def canvas(width: float, height: float, title: str) -> tuple[Figure, Axes]:
    """An empty drawing whose units are inches, with (0, 0) at the bottom left."""
    figure = plt.figure(figsize=(width, height), layout="none")
    ax = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    ax.set_title(title, parse_math=False)
    ax.set_axis_off()
    return figure, ax


def label(ax: Axes, at: Point, text: str, **style: Any) -> None:
    """Centred text, shown as typed."""
    size = style.pop("fontsize", 9)  # a box's `size` is its outline, so it says `fontsize`
    ax.text(
        *at, text, **{"ha": "center", "va": "center", "size": size, "parse_math": False, **style}
    )


def box(
    ax: Axes, at: Point, text: str, color: str = GREY, size: Point = (1.6, 0.4), **style: Any
) -> None:
    """A tinted box of the given width and height, centred on `at`."""
    corner = (at[0] - size[0] / 2, at[1] - size[1] / 2)
    rounded = "round,pad=0,rounding_size=0.06"
    ax.add_patch(FancyBboxPatch(corner, *size, rounded, fc=to_rgba(color, 0.16), ec=color, lw=1.3))
    label(ax, at, text, **style)


def arrow(ax: Axes, *points: Point, color: str = GREY) -> None:
    """An arrow through two or more points."""
    if len(points) > 2:
        ax.plot(*zip(*points[:-1], strict=True), color=color, lw=1.2)
    style = {"arrowstyle": "-|>", "color": color, "lw": 1.2, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", points[-1], points[-2], arrowprops=style)


def chain(
    ax: Axes, start: Point, step: Point, boxes: Sequence[tuple[str, str]], size: Point = (1.6, 0.4)
) -> list[Point]:
    """A row or column of (text, colour) boxes joined by arrows. Returns their centres."""
    centres = [(start[0] + n * step[0], start[1] + n * step[1]) for n in range(len(boxes))]
    dx, dy = (side / 2 * ((s > 0) - (s < 0)) for side, s in zip(size, step, strict=True))
    for (x, y), (text, color) in zip(centres, boxes, strict=True):
        box(ax, (x, y), text, color, size)
    for x, y in centres[:-1]:
        arrow(ax, (x + dx, y + dy), (x + step[0] - dx, y + step[1] - dy))
    return centres
