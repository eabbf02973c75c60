"""What a notebook's first cell does on Colab, once it has unpacked the course."""

import importlib
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Colab's torch fits its GPU, and a new version of the others would need a restart.
LEFT_ALONE = ("torch", "numpy", "pandas", "matplotlib")
MOUNT = Path("drive").resolve()
DRIVE = MOUNT / "MyDrive/bert-course"
LOCAL = Path("bert-course-results").absolute()
PLACES = {
    "HELPERS_RUNS": "runs",
    "HELPERS_FIGURES": "figures",
    "HELPERS_CHECKPOINTS": "checkpoints",
}
CHINESE_FONT = "fonts-wqy-microhei"


def set_up(
    extras: str = "", drive: bool = False, gpu: bool = True, archive: str = "course.zip"
) -> None:
    """Install the course with the given extras, and say where it will compute and write."""
    install(extras)
    add_chinese_font()
    # transformers 4 would spend half a minute on loading Colab's TensorFlow and JAX.
    os.environ.update(USE_TF="0", USE_FLAX="0")
    # Colab's requests only knows an older chardet than ours, but works with this one too.
    warnings.filterwarnings("ignore", ".*chardet.*supported version")
    # The course's models are public, so nobody needs to hear about tokens.
    warnings.filterwarnings("ignore", "(?s).*HF_TOKEN")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")

    if drive and os.path.isdir(DRIVE.parent):
        use_drive(Path(archive))
    else:
        write_to(LOCAL)
        print("Without Drive, your figures and results end with this runtime.")
        print("To keep them, run download_results() in a new cell.")
    refuse_stale_imports()
    if gpu and not importlib.import_module("torch").cuda.is_available():
        print("No GPU is attached. The notebook still runs; see Runtime → Change runtime type.")
    print("The course is installed.")


def install(extras: str) -> None:
    kept = [f"{name}=={metadata.version(name)}" for name in LEFT_ALONE]
    pip("install", f"{ROOT}[{extras}]" if extras else str(ROOT), *kept)
    if "trainer" in extras:
        # peft refuses to work beside Colab's old torchao, and the course does not use it.
        pip("uninstall", "--yes", "torchao")
    importlib.invalidate_caches()


def pip(*arguments: str) -> None:
    command = [sys.executable, "-m", "pip", "--quiet", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"pip could not install the course:\n{done.stdout}{done.stderr}")


def refuse_stale_imports() -> None:
    """Python keeps a module that it has imported, even after pip has replaced its files."""
    files = metadata.files("bert-textsplitter") or []
    checksums = [file.hash.value for file in files if file.hash and file.parts[0] == "helpers"]
    installed = {
        "helpers": str(hash(tuple(checksums))),
        "transformers": metadata.version("transformers"),
    }
    imported = dict(installed)
    if "transformers" in sys.modules:
        imported["transformers"] = sys.modules["transformers"].__version__
    if "helpers" in sys.modules:
        imported["helpers"] = os.environ.get("HELPERS_EDITION", installed["helpers"])
    os.environ["HELPERS_EDITION"] = imported["helpers"]

    for name in installed:
        if imported[name] != installed[name]:
            raise RuntimeError(
                f"This notebook needs another version of {name} than the one already imported. "
                "Choose Runtime → Restart session, and run this cell first."
            )


def add_chinese_font() -> None:
    """Colab has no font with Chinese signs, so figures would show them as boxes."""
    from matplotlib.font_manager import fontManager

    folder = tempfile.mkdtemp()
    script = f"apt-get download {CHINESE_FONT} && dpkg-deb --extract *.deb ."
    subprocess.run(script, shell=True, cwd=folder, capture_output=True)
    fonts = list(Path(folder).rglob("*.ttc"))
    if fonts:
        fontManager.addfont(fonts[0])
    else:
        print(f"{CHINESE_FONT} could not be fetched, so figures will show Chinese as boxes.")


def write_to(folder: Path) -> None:
    os.environ.update({name: str(folder / place) for name, place in PLACES.items()})


def use_drive(archive: Path) -> None:
    copies = runpy.run_path(str(ROOT / "notebooks/colab/copies.py"))
    try:
        DRIVE.mkdir(exist_ok=True)
        copies["keep_course"](ROOT, archive, DRIVE)
        if LOCAL.is_dir() and not LOCAL.is_symlink():  # the student began without Drive
            earlier = shutil.move(LOCAL, DRIVE / time.strftime("results of %Y-%m-%d %H.%M.%S"))
            print(f"What you made without Drive is now in {earlier}.")
    except OSError as error:
        advice = "If it is full, make room. Or set KEEP_ON_DRIVE = False."
        raise RuntimeError(f"Your Drive refused a file: {error}. {advice}") from error
    if not LOCAL.is_symlink():
        LOCAL.symlink_to(DRIVE)  # for code that has already read the old place
    write_to(DRIVE)
    print(f"Figures, models and unfinished runs are kept on your Drive, in {DRIVE.name}.")
    print("Drive gets them with a delay. Before you leave, run save_to_drive() in a new cell.")


def save_to_drive() -> None:
    """Wait until Drive has everything that this runtime wrote."""
    if not LOCAL.is_symlink():
        print("This runtime does not use your Drive. Run download_results() instead.")
        return
    drive = importlib.import_module("google.colab.drive")
    drive.flush_and_unmount()
    print("Everything is on your Drive. You can leave now, or go on.")
    drive.mount(str(MOUNT))


def download_results() -> None:
    """Send the figures, models and runs of a runtime without Drive to the browser, as one zip."""
    if LOCAL.is_symlink() or not LOCAL.is_dir():
        print("This runtime holds no results. With Drive, they are kept there instead.")
        return
    archive = shutil.make_archive(LOCAL.name, "zip", LOCAL)
    importlib.import_module("google.colab.files").download(archive)
