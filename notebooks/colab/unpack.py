"""The set-up cell runs this file straight out of the zip, which it gives as `archive`.

Any error here makes the cell refuse that zip. So nothing is installed or replaced yet.
"""

import runpy
import tempfile
from collections.abc import Callable
from pathlib import Path
from zipfile import ZipFile

archive: ZipFile = globals()["archive"]
folder = Path(tempfile.mkdtemp())  # a new one, so that no file of an older zip is left in it
archive.extractall(folder)
[root] = [script.parents[2] for script in folder.rglob("colab/set_up.py")]
for needed in "pyproject.toml", "helpers/__init__.py", "data/weights":
    if not (root / needed).exists():
        raise FileNotFoundError(needed)
colab = runpy.run_path(str(root / "notebooks/colab/set_up.py"))


def start(extras: str, drive: bool, gpu: bool) -> tuple[Callable[[], None], Callable[[], None]]:
    colab["set_up"](extras, drive, gpu, archive.filename)
    return colab["download_results"], colab["save_to_drive"]
