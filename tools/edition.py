"""The students' edition (`make assignments`): all that reaches them, in the zip and on the site.

A file gets in only if git tracks it and this script names it. The assignments go in blank.
"""

import io
import re
import subprocess
import sys
import tomllib
import zipfile
from fnmatch import fnmatchcase
from pathlib import Path

import nbformat
from execute import ROOT, lessons

from helpers.files import write_whole

ASSIGNMENTS = "notebooks/assignments"
sys.path.append(str(ROOT / ASSIGNMENTS))
from hand_out import students_edition  # noqa: E402

# Beside the lessons, and the data that the package carries. A * also stands for subfolders.
COURSE = (
    "CHANGELOG.md",
    "CITATION.cff",
    "LICENSE",
    "Makefile",
    "README.md",
    "data/README.md",
    "docs/*.md",
    "environment.yml",
    "figures/README.md",
    "figures/[0-9A]*_*",
    "helpers/*.mplstyle",
    "helpers/*.py",
    f"{ASSIGNMENTS}/[0-9]_*.ipynb",
    "notebooks/colab/*.py",
    "pyproject.toml",
    "requirements.lock",
    "tools/execute.py",
    "tools/install.py",
)
STEPS = "docs/site/steps.txt"  # how to start, in Markdown


def edition(root: Path = ROOT) -> dict[str, bytes]:
    """Each file's name and content."""
    settings = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))
    data = settings["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    listed = [path.relative_to(root).as_posix() for path in lessons(root)]
    patterns = [*COURSE, *listed, *data, *(f"{folder}/*" for folder in data)]

    files = {}
    for name in tracked(root):
        path = root / name
        if not any(fnmatchcase(name, pattern) for pattern in patterns):
            continue
        if path.is_symlink() or not path.exists():
            raise ValueError(f"{name} is missing, or is a link. Restore it, or `git rm` it.")
        files[name] = blank(path) if name.startswith(ASSIGNMENTS) else path.read_bytes()
    for name in listed:
        if name not in files:
            raise ValueError(f"The README lists {name}, but git does not track it: `git add` it.")
    files["README.md"] = students_readme(root).encode()
    return files


def tracked(root: Path) -> list[str]:
    done = subprocess.run(["git", "ls-files", "-z"], cwd=root, capture_output=True)
    if not done.stdout:
        raise ValueError(f"Only tracked files reach students, and git tracks none in {root}.")
    return done.stdout.decode().rstrip("\0").split("\0")


def blank(source: Path) -> bytes:
    notebook = nbformat.read(source, as_version=4)
    if not any("### BEGIN SOLUTION" in cell.source for cell in notebook.cells):
        raise ValueError(f"{source.name} marks no solution, so it is not an assignment's source.")
    return f"{nbformat.writes(students_edition(notebook))}\n".encode()


def students_readme(root: Path) -> str:
    """The README with the students' first steps, and without the maintainers' commands."""
    sections = re.split(r"(?m)^(?=## )", (root / "README.md").read_text("utf-8"))
    replaced = {
        "## Start": f"## Start\n\n{(root / STEPS).read_text('utf-8')}\n",
        "## Working on the course": "",
    }
    return "".join(replaced.get(text.partition("\n")[0], text) for text in sections)


def write_zip(files: dict[str, bytes], path: Path) -> None:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(files):
            # With no date of its own, the same edition always gives the same zip.
            entry = zipfile.ZipInfo(f"course/{name}")
            entry.external_attr = 0o100644 << 16  # a plain file that everyone may read
            archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED)
    write_whole(path, content.getvalue())


def hand_out(folder: Path, root: Path = ROOT) -> list[str]:
    """Write course.zip, and each assignment by itself too."""
    files = edition(root)
    write_zip(files, folder / "course.zip")
    assignments = [Path(name).name for name in files if name.startswith(ASSIGNMENTS)]
    for name in assignments:
        write_whole(folder / name, files[f"{ASSIGNMENTS}/{name}"])
    return ["course.zip", *assignments]


if __name__ == "__main__":
    try:
        print(f"{sys.argv[1]} now holds {', '.join(hand_out(Path(sys.argv[1])))}.")
    except ValueError as error:
        sys.exit(str(error))
