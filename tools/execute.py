"""Run notebooks from a fresh kernel and save them with their outputs (`make run`)."""

import os
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

FOLDER = Path(__file__).resolve().parents[1] / "notebooks"
WIDGET = "application/vnd.jupyter.widget-view+json"
QUIET = {"TQDM_DISABLE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}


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


if __name__ == "__main__":
    os.environ.setdefault("HELPERS_FIGURES", str(FOLDER.parent / "figures"))
    os.environ["HELPERS_FIGURES"] = str(Path(os.environ["HELPERS_FIGURES"]).expanduser().resolve())
    for path in [Path(name) for name in sys.argv[1:]] or sorted(FOLDER.glob("*.ipynb")):
        started = time.perf_counter()
        document = nbformat.read(path, as_version=4)
        execute(document)
        nbformat.write(document, path)
        print(f"{path.name}: {time.perf_counter() - started:.0f} s", flush=True)
