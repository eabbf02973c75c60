"""What a notebook's first cell does on Colab, once it has fetched the course."""

import importlib
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Colab's torch fits its GPU, and a new version of the others would need a restart.
LEFT_ALONE = ("torch", "numpy", "pandas", "matplotlib")


def set_up(extras: str = "", drive: bool = False) -> None:
    """Install the course with the given extras, and say where it will compute and write."""
    before = metadata.version("transformers")
    install(f"{ROOT}[{extras}]" if extras else str(ROOT))
    if "transformers" in sys.modules and metadata.version("transformers") != before:
        raise RuntimeError(
            "This notebook needs another version of transformers than the one already imported. "
            "Choose Runtime → Restart session, and run this cell first."
        )
    if drive:
        keep_results_on_drive(Path("drive").resolve())
    if not importlib.import_module("torch").cuda.is_available():
        print("No GPU is attached. The notebook still runs; see Runtime → Change runtime type.")
    print("The course is installed.")


def install(requirement: str) -> None:
    kept = [f"{name}=={metadata.version(name)}" for name in LEFT_ALONE]
    command = [sys.executable, "-m", "pip", "install", "--quiet", requirement, *kept]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"pip could not install the course:\n{done.stdout}{done.stderr}")
    importlib.invalidate_caches()


def keep_results_on_drive(mount: Path) -> None:
    importlib.import_module("google.colab.drive").mount(str(mount))
    folder = mount / "MyDrive" / "bert-course"
    os.environ["HELPERS_RUNS"] = str(folder / "runs")
    os.environ["HELPERS_CHECKPOINTS"] = str(folder / "checkpoints")
    print(f"Larger runs are kept in {folder}, and resume from there.")
