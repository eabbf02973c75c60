"""The set-up cell and what it calls. `make colab` runs them for real, on Colab's versions."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
import set_up
from execute import FOLDER
from IPython.core.inputtransformer2 import TransformerManager
from stamp import BADGE, EXTRAS, course_address, stamp

FIRST = FOLDER / "00_start_here.ipynb"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_is_stamped_and_silent_locally(path):
    committed, stamped = (nbformat.read(path, as_version=4) for _ in range(2))
    stamp(stamped, path.name, course_address())
    assert stamped == committed, "run `make stamp`"
    assert committed.cells[1].outputs == []


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_installs_the_extra_that_it_imports(path):
    cells = nbformat.read(path, as_version=4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    signs = {
        "thesis": "import flair|ThesisClassifier",
        "finetuning": "import adapters",
        "trainer": "from peft",
        "scoring": "from seqeval|finetuning.scores",
    }
    needed = next((extra for extra, sign in signs.items() if re.search(sign, code)), None)
    assert EXTRAS.get(path.name[:2]) == needed


@pytest.mark.parametrize("ending", ["", "/", ".git"])
def test_a_github_address_gives_one_badge_that_can_be_removed(ending):
    notebook = nbformat.read(FIRST, as_version=4)
    address, cells = f"https://github.com/OWNER/NAME{ending}", len(notebook.cells)
    for _ in range(2):
        stamp(notebook, FIRST.name, address)
    title, cell = notebook.cells[:2]
    assert title.source.count(BADGE) == 1 and len(notebook.cells) == cells
    assert title.source.endswith(f"/github/OWNER/NAME/blob/main/notebooks/{FIRST.name})")
    assert f'ADDRESS = "{address}"' in cell.source

    stamp(notebook, FIRST.name, "")
    assert "OWNER" not in title.source + cell.source


def test_pips_error_is_shown(tmp_path):
    with pytest.raises(RuntimeError, match="(?s)pip could not.*not installable"):
        set_up.install(str(tmp_path))


def test_long_runs_move_to_the_drive(tmp_path, monkeypatch):
    from helpers.settings import runs_folder

    mounted = []
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setitem(sys.modules, "google.colab.drive", SimpleNamespace(mount=mounted.append))
    set_up.keep_results_on_drive(tmp_path)
    assert mounted == [str(tmp_path)]
    assert runs_folder().is_relative_to(tmp_path / "MyDrive")
    assert os.environ["HELPERS_CHECKPOINTS"].startswith(str(tmp_path / "MyDrive"))


def test_a_stale_transformers_asks_for_a_restart(monkeypatch):
    versions = ["5.15.0"]
    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace())
    monkeypatch.setattr(set_up, "metadata", SimpleNamespace(version=lambda _: versions[-1]))
    monkeypatch.setattr(set_up, "install", lambda _: versions.append("4.57.6"))
    with pytest.raises(RuntimeError, match="Restart"):
        set_up.set_up("thesis")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_asks_for_a_gpu_unless_it_uses_none(path):
    notebook = nbformat.read(path, as_version=4)
    uses_one = "does not use a GPU" not in notebook.cells[0].source
    assert (notebook.metadata.get("accelerator") == "GPU") == uses_one


@pytest.fixture
def colab(tmp_path, monkeypatch):
    """Runs the real set-up cell, each time in a new runtime of one student, with one Drive."""
    drive, course = tmp_path / "google", tmp_path / "source" / "any-name"
    (drive / "MyDrive").mkdir(parents=True)
    shutil.copytree(FOLDER.parent / "docs", course / "docs")
    shutil.copytree(FOLDER / "colab", course / "notebooks/colab")
    for path in FOLDER.glob("0[056]*.ipynb"):
        shutil.copy(path, course / "notebooks")
    archive = shutil.make_archive(tmp_path / "packed", "zip", course.parent)
    student = SimpleNamespace(uploads=0, downloads=[], allows_drive=True)
    student.folder = drive / "MyDrive/bert-course"

    def mount(where):
        if not student.allows_drive:
            raise RuntimeError("credential propagation was unsuccessful")
        if not Path(where).exists():
            Path(where).symlink_to(drive)

    def upload():
        student.uploads += 1
        return {shutil.copy(archive, "course (1).zip"): b""}

    def run(new_runtime=True):
        if new_runtime:
            monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
        source, names = nbformat.read(FIRST, as_version=4).cells[1].source, {}
        exec(TransformerManager().transform_cell(source), names)
        return names

    google = SimpleNamespace(drive=SimpleNamespace(mount=mount))
    google.files = SimpleNamespace(upload=upload, download=student.downloads.append)
    for name, module in {"": google, ".drive": google.drive, ".files": google.files}.items():
        monkeypatch.setitem(sys.modules, f"google.colab{name}", module)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(os, "getxattr", lambda path, _: f"ID{path.stem}".encode(), raising=False)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(returncode=0))  # pip
    student.run = run
    return student


def test_the_zip_is_uploaded_once_and_everything_is_kept_on_drive(colab):
    for new_runtime in True, False, True:
        colab.run(new_runtime)
    assert colab.uploads == 1
    for name in "HELPERS_RUNS", "HELPERS_FIGURES", "HELPERS_CHECKPOINTS":
        assert Path(os.environ[name]).resolve().is_relative_to(colab.folder.resolve())


def test_the_copies_on_drive_link_to_each_other_and_keep_the_students_changes(colab):
    colab.run()
    copy = colab.folder / "notebooks/06_splitter.ipynb"
    text = "\n".join(cell.source for cell in nbformat.read(copy, as_version=4).cells)
    assert "](https://colab.research.google.com/drive/ID05_nsp_scoring)" in text
    assert "](https://drive.google.com/file/d/IDspeed/view)" in text
    copy.write_text("my answers [x](05_nsp_scoring.ipynb)")
    colab.run()
    assert copy.read_text() == "my answers [x](05_nsp_scoring.ipynb)"


def test_without_drive_the_results_are_offered_as_a_download(colab, capsys):
    colab.allows_drive = False
    names = colab.run()
    assert "download_results()" in capsys.readouterr().out
    (figures := Path(os.environ["HELPERS_FIGURES"])).mkdir(parents=True)
    (figures / "mine.png").write_text("a figure")
    names["download_results"]()
    assert zipfile.ZipFile(*colab.downloads).read("figures/mine.png") == b"a figure"


def test_no_warning_about_a_token(colab, recwarn):
    colab.run()
    warnings.warn("\nThe secret `HF_TOKEN` does not exist in your Colab secrets.", stacklevel=1)
    assert not [warning for warning in recwarn if "HF_TOKEN" in str(warning.message)]
