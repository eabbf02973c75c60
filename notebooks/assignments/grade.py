"""Grade a folder of submissions into a table (`make grade`). This runs the students' code."""

import argparse
import csv
import re
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from queue import Empty
from subprocess import DEVNULL
from typing import Any

import nbformat
from hand_out import BLANK, SOURCES, role
from jupyter_client.manager import start_new_kernel
from nbformat import NotebookNode

COLUMNS = "submission", "assignment", "points", "out_of", "to_grade_by_hand", "problems"
SILENCE = "import os, sys; sys.stdout = sys.stderr = open(os.devnull, 'w', encoding='utf-8')"
GRACE = 10  # seconds for a cell to stop, once it is interrupted


class KernelLost(Exception):
    """No further cell can run."""


class Kernel(ExitStack):
    """A new Python in an empty folder."""

    def __enter__(self) -> "Kernel":
        folder = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self.manager, self.client = start_new_kernel(cwd=folder, stdout=DEVNULL, stderr=DEVNULL)
        self.callback(self.manager.shutdown_kernel, now=True)
        self.callback(self.client.stop_channels)
        self.run(SILENCE, 60)
        return self

    def run(self, code: str, seconds: float) -> str:
        """What went wrong, or nothing."""
        request = self.client.execute(code, allow_stdin=False, stop_on_error=False)
        if reply := self._reply(request, seconds):
            return "" if reply["status"] == "ok" else f"{reply['ename']} {reply['evalue']}".strip()
        self.manager.interrupt_kernel()
        if not self._reply(request, GRACE):
            raise KernelLost("it hangs, and cannot be interrupted")
        return f"stopped after {seconds:g} s"

    def _reply(self, request: str, seconds: float) -> dict[str, Any] | None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                message = self.client.get_shell_msg(timeout=0.2)
            except Empty:
                if not self.manager.is_alive():
                    raise KernelLost("Python crashed") from None
            else:
                if message["parent_header"]["msg_id"] == request:
                    return message["content"]
        return None


def name_of(cell: NotebookNode) -> str:
    """Editors keep a cell's metadata or its id, but not always both."""
    return cell.metadata.get("nbgrader", {}).get("grade_id") or cell.get("id", "")


def with_our_tests(source: NotebookNode, submission: NotebookNode) -> list[NotebookNode]:
    """The source's cells with the student's answers. A cell that the student added stays too."""
    ours = {name_of(cell): cell for cell in source.cells}
    theirs: dict[str, list[NotebookNode]] = {name: [] for name in ours}
    place, answers = name_of(source.cells[0]), {}
    for cell in submission.cells:
        if (name := name_of(cell)) in ours and name not in answers:
            place, answers[name] = name, cell.source
        elif cell.cell_type == "code" and not role(cell, "grade"):
            theirs[place].append(nbformat.v4.new_code_cell(cell.source))
    cells = []
    for name, cell in ours.items():
        if role(cell, "solution"):
            cell = nbformat.from_dict({**cell, "source": answers.get(name, BLANK[cell.cell_type])})
        cells += [cell, *theirs[name]]
    return cells


def marks(cells: list[NotebookNode], seconds: float) -> dict[str, Any]:
    def worth(cell: NotebookNode) -> int:
        return cell.metadata.nbgrader.points if role(cell, "grade") else 0

    code, points, problems = [cell for cell in cells if cell.cell_type == "code"], 0, []
    with Kernel() as kernel:
        for cell in code:
            name = name_of(cell) if "nbgrader" in cell.metadata else "an added cell"
            try:
                if problem := kernel.run(cell.source, seconds):
                    problems.append(f"{name}: {problem[:200]}")
                else:
                    points += worth(cell)
            except KernelLost as error:
                problems.append(f"{name}: {error}; later cells did not run")
                break
    prose = [cell for cell in cells if cell.cell_type == "markdown"]
    return {
        "points": points,
        "out_of": sum(map(worth, code)),
        "to_grade_by_hand": sum(worth(c) for c in prose if c.source.strip() != BLANK["markdown"]),
        "problems": " | ".join(problems),
    }


def grade(path: Path, sources: dict[str, NotebookNode], seconds: float) -> dict[str, Any]:
    """A submission is known by its cells, whatever its file is called."""
    try:
        submission = nbformat.reads(path.read_text("utf-8-sig"), as_version=4)
        names = {name_of(cell) for cell in submission.cells}
        shared = {
            title: sum(name_of(cell) in names for cell in source.cells if role(cell, "solution"))
            for title, source in sources.items()
        }
        if not shared[title := max(shared, key=shared.__getitem__)]:
            raise ValueError("it has no answer cell of any assignment")
        return {"assignment": title} | marks(with_our_tests(sources[title], submission), seconds)
    except Exception as error:  # one submission must not stop the rest
        return {"problems": f"not graded: {str(error)[:200]}"}


def as_text(value: Any) -> str:
    """Students choose file names and error messages. Those must not become formulas."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the notebooks, in any subfolders")
    parser.add_argument("--out", type=Path, help="default: grades.csv in that folder")
    parser.add_argument("--seconds", type=float, default=300, help="for one cell (default: 300)")
    options = parser.parse_args(arguments)
    folder = options.folder.expanduser()
    found = sorted(path.relative_to(folder) for path in folder.rglob("*.ipynb"))
    found = [path for path in found if not {".ipynb_checkpoints", "__MACOSX"} & set(path.parts)]
    if not found:
        parser.error(f"there is no notebook in {folder}")

    sources = {path.stem: nbformat.read(path, as_version=4) for path in SOURCES}
    out = options.out or folder / "grades.csv"
    if out.exists():
        parser.error(f"{out} exists, and may hold marks of your own. Move it, or use --out")
    with out.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file).writerow(COLUMNS)
        for path in found:
            row = {"submission": path.as_posix()} | grade(folder / path, sources, options.seconds)
            cells = [as_text(row.get(column, "")) for column in COLUMNS]
            csv.writer(file).writerow(cells)
            file.flush()
            result = f"{row['points']} of {row['out_of']}" if "points" in row else cells[-1]
            print(f"{cells[0]}: {result}", flush=True)
    print(f"The table is in {out}.")


if __name__ == "__main__":
    main()
