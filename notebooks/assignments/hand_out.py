"""Write the students' edition of the assignments (`make assignments`)."""

import re
import sys
import zipfile
from copy import deepcopy
from pathlib import Path

import nbformat
from nbformat import NotebookNode

ROOT = Path(__file__).resolve().parents[2]
SOURCES = sorted(Path(__file__).resolve().parent.glob("*.ipynb"))
BLANK = {"code": "# YOUR CODE HERE\nraise NotImplementedError()", "markdown": "YOUR ANSWER HERE"}
# What a student needs on Colab or a laptop. The assignments' sources and the tests hold solutions.
COURSE = (
    "helpers/**/* data/* data/models/**/* data/results/* data/weights/* notebooks/*.ipynb "
    "notebooks/colab/* tools/execute.py docs/*.md figures/* README.md LICENSE CITATION.cff "
    "pyproject.toml requirements.lock environment.yml Makefile"
)


def role(cell: NotebookNode, name: str) -> bool:
    """Whether nbgrader's metadata calls this a "solution" cell, or one to "grade"."""
    return bool(cell.metadata.get("nbgrader", {}).get(name))


def students_edition(source: NotebookNode) -> NotebookNode:
    notebook = deepcopy(source)
    for cell in notebook.cells:
        if role(cell, "solution"):
            blank = "\n".join(rf"\1{line}" for line in BLANK[cell.cell_type].splitlines())
            cell.source, found = _region("SOLUTION").subn(blank, cell.source)
            cell.source = cell.source if found else BLANK[cell.cell_type]
        cell.source = _region("HIDDEN TESTS").sub("", cell.source).rstrip()
        if re.search("### (BEGIN|END) ", cell.source):
            raise ValueError(f"Cell {cell.id} has a marker that is open, or in the wrong cell.")
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return notebook


def _region(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?ms)^( *)### BEGIN {name}$.*?^ *### END {name}$")


def hand_out(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path in SOURCES:
        nbformat.write(students_edition(nbformat.read(path, as_version=4)), folder / path.name)
    with zipfile.ZipFile(folder / "course.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(path for pattern in COURSE.split() for path in ROOT.glob(pattern)):
            if path.is_file() and "__pycache__" not in path.parts:
                archive.write(path, "course" / path.relative_to(ROOT))


if __name__ == "__main__":
    hand_out(Path(sys.argv[1]))
    print(f"{len(SOURCES)} assignments and course.zip are in {sys.argv[1]}.")
