import re
import subprocess
import sys

import pytest
from fontTools.ttLib import TTFont
from matplotlib.font_manager import findfont
from matplotlib.text import Text
from test_search import Classifier, Splitter

from helpers import Result, Visit, search
from helpers.evaluation import sweep
from helpers.exercises import check
from helpers.plots import render
from helpers.plots.curves import threshold_curves
from helpers.plots.tree import _queue, search_tree
from helpers.settings import ROOT


def test_a_users_text_stays_text():
    typed = r"<b> & $5 or $\frac"
    figure = search_tree(Result(tuple(typed.split()), (Visit(0, 5, "$a_$", 0.9),), 0.5))
    shown = [text for text in figure.findobj(Text) if "$" in text.get_text()]
    assert typed in [text.get_text() for text in shown]
    assert not any(text.get_parse_math() for text in shown)
    assert render(figure).startswith(b"\x89PNG")


@pytest.mark.parametrize("limit", [1, 2, 3, 6, None])
def test_the_tree_holds_every_visit_under_its_parent(limit):
    [result] = search(["p q r s t u v w"], Classifier(), Splitter(), 1.0, max_visits=limit)
    spans = [(visit.start, visit.end) for visit in result.visits]
    queue = _queue(result)
    assert [(node.start, node.end) for node in queue][: len(spans)] == spans
    for child in queue[1:]:
        parent = child.parent
        assert (child.start == parent.start) != (child.end == parent.end)
        assert parent.start <= child.start < child.end <= parent.end


@pytest.mark.parametrize("font", ["WenQuanYi Micro Hei", "Noto Sans CJK SC", "SimHei", None])
def test_chinese_labels_use_a_font_that_has_them(font, tmp_path):
    # We make the font: matplotlib's own under another name, with an "A" for the sign.
    with TTFont(findfont("DejaVu Sans")) as made:
        for record in made["name"].names:
            record.string = font or ""
        made["cmap"].getcmap(3, 10).cmap[ord("中")] = "A"
        made.save(tmp_path / "font.ttf")
    script = f"""
from matplotlib.font_manager import fontManager
fontManager.ttflist[:] = [one for one in fontManager.ttflist if "DejaVu" in one.name]
if {font!r}:
    fontManager.addfont({str(tmp_path / "font.ttf")!r})
from helpers.plots import render
from helpers.plots.diagrams import canvas
render(canvas(2, 2, "\\u4e2d" if {font!r} else "English")[0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_curves_title_states_what_its_data_show():
    whole, half = Visit(0, 2, "a", 0.4), Visit(0, 1, "a", 0.6)
    results = {"plain": [Result((), (whole,), 0.95)], "nsp": [Result((), (whole, half), 0.95)]}
    figure = threshold_curves(sweep(results, ["a"]), "accuracy", "toy text")
    assert "raises accuracy by up to 100.0 points, at threshold 0.45" in figure.get_suptitle()
    assert figure.axes[0].get_title("left") == "1 toy text"


def test_the_index_lists_every_figure_of_the_thesis_and_every_file():
    index = (ROOT / "figures/README.md").read_text("utf-8")
    numbers = ["2.1", *(f"4.{n}" for n in range(1, 16)), *(f"5.{n}" for n in range(1, 6))]
    assert re.findall(r"^\| (\d\.\d+) ", index, re.MULTILINE) == numbers
    assert not [path.name for path in (ROOT / "figures").glob("*.png") if path.name not in index]


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        (NotImplementedError(), "Not started"),
        (AssertionError("too small"), "Not yet: too small"),
        (KeyError("x"), "Not yet: KeyError"),
    ],
)
def test_an_exercise_check_reports_and_never_stops_the_notebook(error, verdict, capsys):
    with check():
        raise error
    assert capsys.readouterr().out.startswith(verdict)
