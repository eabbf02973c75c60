"""The grader, and what the assignments' tests accept."""

import csv
import tomllib
from copy import deepcopy
from pathlib import Path

import grade
import nbformat
import pytest
import torch
from conftest import overlay
from hand_out import SOURCES, role, students_edition
from nbformat.v4 import new_code_cell, new_notebook
from stamp import course_address, stamp

MISTAKES = tomllib.loads((Path(__file__).parent / "answers/assignments.toml").read_text("utf-8"))
each_assignment = pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)


def graded(folder, *options):
    grade.main([str(folder), *options])
    with (folder / "grades.csv").open(encoding="utf-8-sig") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


@each_assignment
def test_the_source_is_stamped_and_worth_100_points(path):
    source, stamped = (nbformat.read(path, as_version=4) for _ in range(2))
    stamp(stamped, path.name, course_address())
    assert stamped == source, "run `make stamp`"
    assert sum(c.metadata.nbgrader.points for c in source.cells if role(c, "grade")) == 100
    assert not any(cell.get("outputs") for cell in source.cells)


@pytest.mark.notebook
@each_assignment
def test_solutions_get_full_marks_on_colabs_transformers_and_blanks_none(
    path, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(overlay("transformers5")))
    source = nbformat.read(path, as_version=4)
    nbformat.write(source, tmp_path / "solved.ipynb")
    nbformat.write(students_edition(source), tmp_path / "blank.ipynb")
    blank, solved = graded(tmp_path).values()
    assert solved["problems"] == "" and solved["points"] == solved["out_of"]
    assert int(solved["points"]) + int(solved["to_grade_by_hand"]) == 100
    assert (blank["points"], blank["to_grade_by_hand"]) == ("0", "0")


@pytest.mark.notebook
@each_assignment
def test_each_typical_mistake_fails_the_test_of_its_part(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if "nbgrader" in cell.metadata]
    cells = {cell.id: cell for cell in cells if cell.cell_type == "code"}
    last = cells[f"test-{MISTAKES[path.stem][-1][0]}"]
    names, tried = {}, 0
    with torch.enable_grad():  # assignment 1 switches it off
        for cell in cells.values():
            if role(cell, "solution"):
                answer = cell.source
            for part, right, wrong in MISTAKES[path.stem]:
                if cell.id == f"test-{part}":
                    assert answer.count(right) == 1, right
                    exec(answer.replace(right, wrong), names)
                    if part == "seams":  # the test before it makes the splitter
                        exec(cells["test-contract"].source, names)
                    with pytest.raises(AssertionError):
                        exec(cell.source, names)
                        pytest.fail(f"{wrong!r} in place of {right!r} loses no marks")
                    exec(answer, names)
                    tried += 1
            if cell is last:  # slow, and the test above runs it
                break
            if cell.id != "test-seams":
                exec(cell.source, names)
    assert tried == len(MISTAKES[path.stem]) >= 5


def cell_of(name, code, points=None):
    kind = {"solution": True} if points is None else {"grade": True, "points": points}
    return new_code_cell(code, id=name, metadata={"nbgrader": {"grade_id": name, **kind}})


@pytest.mark.notebook
def test_a_submission_that_hangs_crashes_or_cheats_does_not_stop_the_rest(tmp_path, monkeypatch):
    cells = [cell_of("a", "a = 1"), cell_of("test-a", "assert a == 1", 2)]
    cells += [cell_of("b", "b = 2"), cell_of("test-b", "assert b == 2", 3)]
    nbformat.write(source := new_notebook(cells=cells), tmp_path / "sums.ipynb")
    monkeypatch.setattr(grade, "SOURCES", [tmp_path / "sums.ipynb"])
    monkeypatch.setattr(grade, "GRACE", 3)
    deaf = "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(99)"
    changes = {
        "asks": ({0: "a = input()"}, "3"),
        "crashes": ({2: "import os; os._exit(1)"}, "2"),
        "deaf": ({2: deaf}, "2"),
        "edits_a_test": ({2: "b = 0", 3: "pass"}, "2"),
        "loops": ({0: "while True: print('x' * 1000)"}, "3"),
        "=right": ({2: "b = twice(1)"}, "5"),
    }
    for name, (sources, _) in changes.items():
        notebook = deepcopy(source)
        for number, code in sources.items():
            notebook.cells[number].source = code
        notebook.cells.insert(2, new_code_cell("def twice(x): return 2 * x"))
        (tmp_path / "in" / name).mkdir(parents=True)
        nbformat.write(notebook, tmp_path / "in" / name / "copy (1).ipynb")
    (tmp_path / "in/broken.ipynb").write_text("{")

    rows = graded(tmp_path / "in", "--seconds", "3")
    assert rows.pop("broken.ipynb")["problems"].startswith("not graded")
    rows = {name.split("/")[0]: row for name, row in rows.items()}
    assert {name: row["points"] for name, row in rows.items()} == {
        name.replace("=", "'="): points for name, (_, points) in changes.items()
    }
    for name, problem in {"loops": "stopped after", "crashes": "crashed", "deaf": "hangs"}.items():
        assert problem in rows[name]["problems"]
    with pytest.raises(SystemExit):  # it would overwrite the table
        grade.main([str(tmp_path / "in")])
