"""Run each notebook as Colab would: alone in a folder, through its set-up cell.

The first argument is an environment: one with Colab's versions (`make colab`), or one with the
newest releases (`make newest`). The cell installs the students' edition into a copy of it.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from edition import ASSIGNMENTS, edition, write_zip
from execute import lessons
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from stamp import EXTRAS, ROOT, stamp

# Colab's kernel has loaded these before the first cell runs. This student has no Drive.
BEFORE = """
import shutil, sys, types
import matplotlib.pyplot, numpy, pandas
from importlib.metadata import version
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

def mount(folder):
    raise ValueError("mount failed")

colab = sys.modules["google.colab"] = module_from_spec(ModuleSpec("google.colab", None))
colab.drive = types.SimpleNamespace(mount=mount)
colab.files = types.SimpleNamespace(upload=lambda: {{shutil.copy({archive!r}, "course.zip"): b""}})
versions_before = [version(name) for name in ("torch", "numpy")]
"""
AFTER = """
import sys
from importlib.metadata import version
assert versions_before == [version(name) for name in ("torch", "numpy")]
assert "tensorflow" not in sys.modules, "TensorFlow was loaded"
print(f"torch {version('torch')}, transformers {version('transformers')}")
"""
NUISANCES = "Loading weights", "LOAD REPORT", "missing from font", "could not be fetched"


def new_runtime(base: Path, folder: Path) -> None:
    """A copy of `base` and its kernel. Its files are hard links, which pip can replace freely."""
    shutil.copytree(base, folder, symlinks=True, copy_function=os.link)
    command = [str(folder / "bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel = folder / "kernels/colab"
    kernel.mkdir(parents=True)
    spec = {"argv": command, "display_name": "Colab", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec))


def rehearse(path: Path, runtime: Path, archive: Path) -> str:
    notebook = nbformat.read(path, as_version=4)
    # Notebook 00 gets the zip by an upload, and the others from the course's address.
    stamp(notebook, path.name, "" if path.name.startswith("00") else archive.parent.as_uri())
    new_cell = nbformat.v4.new_code_cell
    first = new_cell(BEFORE.format(archive=str(archive)))
    notebook.cells = [first, *notebook.cells, new_cell(AFTER)]

    os.environ["JUPYTER_PATH"] = str(runtime)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "HELPERS_"))}
    environment["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or Colab's old kernel warns at its start
    with tempfile.TemporaryDirectory() as content, tempfile.TemporaryDirectory() as scratch:
        client = NotebookClient(notebook, kernel_name="colab", timeout=None)
        client.execute(cwd=content, env={**environment, "TMPDIR": scratch})

    outputs = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
    shown = json.dumps([outputs, notebook.metadata.get("widgets")])
    for nuisance in NUISANCES:
        assert nuisance not in shown, f'The student would see "{nuisance}".'
    errors = [out.text for cell in outputs for out in cell if out.get("name") == "stderr"]
    warnings = [text for text in errors if "\r" not in text and text.strip()]  # no progress bars
    return "\n".join([outputs[-1][0].text.strip(), *warnings])


def main(base: Path, paths: list[Path]) -> None:
    paths = paths or [*lessons(), *sorted((ROOT / ASSIGNMENTS).glob("*.ipynb"))]
    failed = []
    # Beside `base`, since hard links stay on one disk.
    with tempfile.TemporaryDirectory(dir=base.parent) as scratch:
        archive = Path(scratch, "course.zip")
        write_zip(edition(), archive)
        for path in paths:
            # Notebooks that install the same extras share a runtime.
            runtime = Path(scratch, EXTRAS.get(path.name[:2], "plain"))
            if not runtime.exists():
                new_runtime(base, runtime)
            started = time.perf_counter()
            try:
                outcome = rehearse(path, runtime, archive)
            except (CellExecutionError, DeadKernelError, AssertionError) as error:
                outcome = f"FAILED\n{error}"
                failed.append(path.name)
            print(f"{path.name}: {time.perf_counter() - started:.0f} s, {outcome}", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), [Path(name) for name in sys.argv[2:]])
