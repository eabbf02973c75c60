"""Run the lessons from a fresh kernel and save them with their outputs (`make run`)."""

import os
import re
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from helpers.files import write_whole

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "notebooks"
WIDGET = "application/vnd.jupyter.widget-view+json"
QUIET = {"TQDM_DISABLE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}


def lessons(root: Path = ROOT) -> list[Path]:
    """The notebooks that the README lists. Any other one is the student's own."""
    names = re.findall(r"\]\((notebooks/\w+\.ipynb)\)", (root / "README.md").read_text("utf-8"))
    return sorted({root / name for name in names})


def execute(notebook: NotebookNode, **environment: str) -> None:
    """Run every cell, then drop what only a live kernel could show."""
    client = NotebookClient(
        notebook,
        timeout=None,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": str(FOLDER)}},
    )
    client.execute(env={**os.environ, **QUIET, **environment})
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [out for out in cell.outputs if WIDGET not in out.get("data", {})]


def run_and_save(path: Path) -> str:
    """The file gets all the new outputs, or stays as it is."""
    started = time.perf_counter()
    before = path.read_bytes()
    notebook = nbformat.reads(before.decode("utf-8-sig"), as_version=4)
    execute(notebook)
    if path.read_bytes() != before:
        return "you saved it while it ran, so your version stays, without the new outputs"
    write_whole(path.resolve(), f"{nbformat.writes(notebook)}\n".encode())
    return f"{time.perf_counter() - started:.0f} s"


def main(paths: list[Path]) -> None:
    figures = Path(os.environ.get("HELPERS_FIGURES") or ROOT / "figures")
    os.environ["HELPERS_FIGURES"] = str(figures.expanduser().resolve())
    failed = []
    for path in paths or lessons():
        try:
            outcome = run_and_save(path)
        except (CellExecutionError, DeadKernelError, OSError, ValueError) as error:
            outcome = f"failed, and is left as it was\n{error}"
            failed.append(path.name)
        print(f"{path.name}: {outcome}", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
