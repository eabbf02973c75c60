"""A search drawn as a tree, above its queue: the thesis's figure 2.1 (notebook 08)."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from helpers.bfs import Result, Visit
from helpers.plots import BLUE, GREEN, GREY, ORANGE, PINK
from helpers.plots.diagrams import arrow, box, canvas, label

WIDTH, MARGIN = 9.6, 0.15  # inches
ROW, BOX_HEIGHT = 1.12, 0.82
QUEUE_COLUMNS = 5
LETTERS_PER_INCH = 14

KEY = {
    "accepted": GREEN,
    "best, but not accepted": ORANGE,
    "below the threshold": BLUE,
    "ignored label": PINK,
    "not reached": GREY,
}

Span = tuple[int, int]


def search_tree(result: Result) -> Figure:
    """Each visited piece under the piece it was cut from, numbered in the order of visits."""
    visits = {(visit.start, visit.end): visit for visit in result.visits}
    levels, parents = _levels(list(visits))
    queue = [span for level in levels for span in level]
    queue_rows = -(-len(queue) // QUEUE_COLUMNS)
    tree_bottom = 0.85 + 0.4 * queue_rows
    height = tree_bottom + ROW * len(levels) - 0.2
    figure, ax = canvas(WIDTH, height, _finding(result))

    centres: dict[Span, tuple[float, float]] = {}
    for depth, level in enumerate(levels):
        y = height - 0.05 - BOX_HEIGHT / 2 - ROW * depth
        for span, (x, width) in zip(level, _place(level, len(result.words)), strict=True):
            centres[span] = (x, y)
            _node(ax, result, span, visits.get(span), queue.index(span) + 1, (x, y), width)
            if span in parents:
                above = centres[parents[span]]
                arrow(ax, (above[0], above[1] - BOX_HEIGHT / 2), (x, y + BOX_HEIGHT / 2))

    label(
        ax, (MARGIN, tree_bottom - 0.25), "The queue, first in, first out", ha="left", weight="bold"
    )
    step = (WIDTH - 2 * MARGIN) / QUEUE_COLUMNS
    for number, span in enumerate(queue):
        row, column = divmod(number, QUEUE_COLUMNS)
        at = (MARGIN + step * (column + 0.5), tree_bottom - 0.6 - 0.4 * row)
        text = f"{number + 1}: {_shorten(result.words[slice(*span)], 23)}"
        box(ax, at, text, _color(result, visits.get(span)), (step - 0.08, 0.3), fontsize=8)
    used = {_color(result, visits.get(span)) for span in queue}
    key = {meaning: color for meaning, color in KEY.items() if color in used}
    for column, (meaning, color) in enumerate(key.items()):
        box(ax, (MARGIN + 0.1 + step * column, 0.15), "", color, (0.16, 0.16))
        label(ax, (MARGIN + 0.25 + step * column, 0.15), meaning, ha="left", size=8)
    return figure


def _levels(visited: list[Span]) -> tuple[list[list[Span]], dict[Span, Span]]:
    """The pieces at each depth, and each one's parent. A last right half may be unvisited."""
    parents = [span for span in visited if span[1] - span[0] > 1]
    levels, depth, parent_of = [[visited[0]]], {visited[0]: 0}, {}
    # Breadth first, the n-th pair of halves comes from the n-th piece that has a gap.
    for parent, left in zip(parents, visited[1::2], strict=False):
        for half in left, (left[1], parent[1]):
            depth[half], parent_of[half] = depth[parent] + 1, parent
            if depth[half] == len(levels):
                levels.append([])
            levels[-1].append(half)
    return levels, parent_of


def _place(level: list[Span], words: int) -> list[tuple[float, float]]:
    """Centre and width of each box: under its own words, but never too narrow to read."""
    room = WIDTH - 2 * MARGIN
    least = min(1.55, room / len(level))
    extra = [max(0.0, room * (end - start) / words - least) for start, end in level]
    shrink = min(1.0, (room - least * len(level)) / (sum(extra) or 1))
    widths = [least + shrink * more for more in extra]
    placed, edge = [], 0.0
    for n, ((start, end), width) in enumerate(zip(level, widths, strict=True)):
        wanted = room * (start + end) / 2 / words - width / 2
        edge = min(max(edge, wanted), room - sum(widths[n:]))
        placed.append((MARGIN + edge + width / 2, width - 0.08))
        edge += width
    return placed


def _node(
    ax: Axes,
    result: Result,
    span: Span,
    visit: Visit | None,
    number: int,
    at: tuple[float, float],
    width: float,
) -> None:
    letters = max(6, int(width * LETTERS_PER_INCH))
    piece = _shorten(result.words[slice(*span)], int(1.7 * letters) if letters > 16 else letters)
    verdict = f"{number}: not reached"
    if visit:
        name = _shorten([visit.label], max(1, letters - 9))
        verdict = f"{number}: {name} {visit.probability:.2f}"
    box(ax, at, "", _color(result, visit), (width, BOX_HEIGHT))
    label(ax, (at[0], at[1] + 0.12), textwrap.fill(piece, letters), size=8.5, linespacing=1.1)
    label(ax, (at[0], at[1] - 0.27), verdict, size=8, weight="bold")


def _shorten(words: Sequence[str], letters: int) -> str:
    """Drop words from the middle of a long piece: its ends show where it was cut."""
    text = " ".join(words)
    for kept in range(min(len(words) - 1, letters), 1, -1):
        if len(text) > letters:
            text = " ".join([*words[: (kept + 1) // 2], "…", *words[-(kept // 2) :]])
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _color(result: Result, visit: Visit | None) -> str:
    if visit is None:
        return GREY
    if visit == result.answer:
        return GREEN if result.accepted else ORANGE
    return PINK if visit.label in result.ignore else BLUE


def _finding(result: Result) -> str:
    count = len(result.visits)
    if result.accepted:
        return f"Visit {count} reaches the threshold {result.threshold:g}: {result.label}"
    guess = f"the best guess is {result.label}" if result.answer else "every label is ignored"
    visits = f"{count} visits" if count > 1 else "1 visit"
    return f"No answer at threshold {result.threshold:g} after {visits}: {guess}"
