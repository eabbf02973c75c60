"""A lecturer's untidy checkout, and searches for leaks and for links."""

import re
import shutil
import subprocess

import nbformat
from edition import tracked
from execute import ROOT
from hand_out import SOURCES, role

STRAY = "private-" + "to-the-lecturer"  # in two parts, so that this file is no leak
PLANTED = [
    "data/grades.csv",
    "data/results/marks.jsonl",
    "data/models/mine/model.json",
    "docs/answers.md",
    "docs/site/static/marks.txt",
    "figures/09_marks.csv",
    "helpers/solutions.py",
    "notebooks/1_encoder.ipynb",
    "notebooks/20_draft.ipynb",
    "notebooks/assignments/5_next_year.ipynb",
    "notebooks/colab/token.py",
]
ADDED_BY_MISTAKE = ["data/grades.csv", "notebooks/1_encoder.ipynb"]


def untidy_checkout(folder):
    for name in tracked(ROOT):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The course"]:
        subprocess.run([*git, *command], check=True, capture_output=True)
    for name in PLANTED:
        (folder / name).parent.mkdir(exist_ok=True)
        if name.endswith(".ipynb"):
            solved = nbformat.read(SOURCES[0], as_version=4)
            solved.cells[0].source = STRAY
            nbformat.write(solved, folder / name)
        else:
            (folder / name).write_text(STRAY)
    subprocess.run([*git, "add", *ADDED_BY_MISTAKE], check=True)
    return folder


def secrets():
    """Every hidden test, written answer and solution, but for one-liners that a lesson has too."""
    found = [STRAY]
    for path in SOURCES:
        for cell in nbformat.read(path, as_version=4).cells:
            found += re.findall(r"(?s)### BEGIN [A-Z ]+\n(.*?)### END", cell.source)
            if cell.cell_type == "markdown" and role(cell, "solution"):
                found.append(cell.source[-80:])
    return [text.strip() for text in found if text == STRAY or len(text.strip()) > 70]


def text_of(path):
    if path.suffix == ".ipynb":
        return "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells)
    return path.read_text("utf-8", errors="replace")


def leaks(folder, read=text_of):
    """The files under `folder` that hold a secret."""
    wanted = secrets()
    files = [path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts]
    files = [path for path in files if path.suffix not in (".png", ".safetensors", ".zip")]
    return [path for path in files for text in [read(path)] if any(s in text for s in wanted)]


def linked_files(pages):
    """Where the relative links of these notebooks and Markdown pages lead."""
    files = []
    for path in pages:
        if path.suffix == ".ipynb":
            cells = nbformat.read(path, as_version=4).cells
            text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        else:
            text = path.read_text("utf-8")
        prose = re.sub(r"(?s)```.*?```", "", text)
        files += [path.parent / target for target in re.findall(r"\]\(([^)#:\s]+)[)#]", prose)]
    return files
