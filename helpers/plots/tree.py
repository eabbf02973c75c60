"""A search drawn as a tree, above its queue: the thesis's figure 2.1 (notebook 08)."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from helpers.bfs import Result
from helpers.plots import BLUE, GREEN, GREY, ORANGE, PINK
from helpers.plots.diagrams import arrow, box, canvas, label

# All lengths are in inches.
WIDTH = 9.3
MARGIN = 0.15
LEVEL_HEIGHT = 1.12
BOX_HEIGHT = 0.82
NARROWEST = 1.55  # a box that can still be read
GAP = 0.08  # between two boxes
LETTERS_PER_INCH = 14
QUEUE_COLUMNS = 5
QUEUE_WIDTH = WIDTH / QUEUE_COLUMNS
QUEUE_HEIGHT = 0.4

MEANINGS = {
    GREEN: "accepted",
    ORANGE: "best, but not accepted",
    BLUE: "below the threshold",
    PINK: "ignored label",
    GREY: "not reached",
}


@dataclass
class _Node:
    """A piece of the text, and where its box stands."""

    start: int
    end: int
    parent: "_Node | None" = None
    depth: int = 0
    x: float = 0
    width: float = 0


def search_tree(result: Result) -> Figure:
    """Each visited piece under the piece it was cut from, numbered in the order of visits."""
    queue = _queue(result)
    depths = max(node.depth for node in queue) + 1
    # A stored result has no words, so their numbers stand in.
    text = result.words or [str(n + 1) for n in range(queue[0].end)]
    for depth in range(depths):
        level = [node for node in queue if node.depth == depth]
        _place(sorted(level, key=lambda node: node.start), len(text))
    # From the bottom up: the key, the queue, its heading, the tree.
    queue_top = 0.25 + QUEUE_HEIGHT * math.ceil(len(queue) / QUEUE_COLUMNS)
    height = queue_top + 0.4 + LEVEL_HEIGHT * depths
    figure, ax = canvas(WIDTH + 2 * MARGIN, height, _finding(result))
    by_levels = queue == sorted(queue, key=lambda node: node.depth)
    heading = "The queue, first in, first out" if by_levels else "The order of the visits"
    label(ax, (MARGIN, queue_top + 0.35), heading, ha="left", weight="bold")

    colors = set()
    for position, node in enumerate(queue):
        words = text[node.start : node.end]
        letters = max(6, int(node.width * LETTERS_PER_INCH))
        color, verdict = _verdict(result, position, letters)
        colors.add(color)

        y = height - 0.46 - LEVEL_HEIGHT * node.depth
        box(ax, (node.x, y), "", color, (node.width, BOX_HEIGHT))
        piece = _shorten(words, int(1.7 * letters) if letters > 16 else letters)  # two lines or one
        label(ax, (node.x, y + 0.12), textwrap.fill(piece, letters), size=8.5, linespacing=1.1)
        label(ax, (node.x, y - 0.27), f"{position + 1}: {verdict}", size=8, weight="bold")
        if node.parent:
            top = y + BOX_HEIGHT / 2
            arrow(ax, (node.parent.x, top + LEVEL_HEIGHT - BOX_HEIGHT), (node.x, top))

        row, column = divmod(position, QUEUE_COLUMNS)
        at = (MARGIN + QUEUE_WIDTH * (column + 0.5), queue_top - QUEUE_HEIGHT * row)
        entry = f"{position + 1}: {_shorten(words, 23)}"
        box(ax, at, entry, color, (QUEUE_WIDTH - GAP, 0.3), fontsize=8)

    for column, color in enumerate(one for one in MEANINGS if one in colors):
        x = 0.25 + QUEUE_WIDTH * column
        box(ax, (x, MARGIN), "", color, (0.16, 0.16))
        label(ax, (x + 0.15, MARGIN), MEANINGS[color], ha="left", size=8)
    return figure


def _queue(result: Result) -> list[_Node]:
    """The pieces in the order of their visits, then those that were cut off but never visited."""
    queue = [_Node(0, result.visits[0].end)]
    for visit in result.visits[1:]:
        # In any order, the pieces around this one came before it, and the smallest came last.
        parent = [node for node in queue if node.start <= visit.start < node.end][-1]
        queue.append(_Node(visit.start, visit.end, parent, parent.depth + 1))
    starts = {node.start for node in queue}
    for node in queue[1:]:
        if node.parent and node.end < node.parent.end and node.end not in starts:
            queue.append(_Node(node.end, node.parent.end, node.parent, node.depth))
    return queue


def _place(level: list[_Node], words: int) -> None:
    """Put each box of one level under its own words, but never too narrow to read."""
    word = WIDTH / words
    least = min(NARROWEST, WIDTH / len(level))
    extra = np.array([word * (node.end - node.start) - least for node in level]).clip(min=0)
    spare = WIDTH - least * len(level)
    widths = least + extra * min(1, spare / (extra.sum() or 1))
    edge = 0.0
    for number, node in enumerate(level):
        width = widths[number]
        wanted = (word * (node.start + node.end) - width) / 2
        # Right of the box before it, and with room for those that follow.
        edge = np.clip(wanted, edge, WIDTH - widths[number:].sum())
        node.x = MARGIN + edge + width / 2
        node.width = width - GAP
        edge += width


def _verdict(result: Result, position: int, letters: int) -> tuple[str, str]:
    """The colour of a piece of the queue, and what the classifier said about it."""
    if position >= len(result.visits):
        return GREY, MEANINGS[GREY]
    visit = result.visits[position]
    name = _shorten([visit.label], max(1, letters - 9))  # the two numbers take nine letters
    verdict = f"{name} {visit.probability:.2f}"
    if visit == result.answer:
        return GREEN if result.accepted else ORANGE, verdict
    return PINK if visit.label in result.ignore else BLUE, verdict


def _shorten(words: Sequence[str], letters: int) -> str:
    """Drop words from the middle of a long piece: its ends show where it was cut."""
    text = " ".join(words)
    for kept in range(min(len(words) - 1, letters), 1, -1):
        if len(text) > letters:
            text = " ".join([*words[: (kept + 1) // 2], "…", *words[-(kept // 2) :]])
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _finding(result: Result) -> str:
    count = len(result.visits)
    if result.accepted:
        return f"Visit {count} reaches the threshold {result.threshold:g}: {result.label}"
    guess = f"the best guess is {result.label}" if result.answer else "every label is ignored"
    visits = f"{count} visits" if count > 1 else "1 visit"
    return f"No answer at threshold {result.threshold:g} after {visits}: {guess}"
