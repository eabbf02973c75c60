"""The real set-up cell, with a folder for Drive and without pip. `make colab` runs pip too."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
import zipfile
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
import set_up
from edition import edition, write_zip
from IPython.core.inputtransformer2 import TransformerManager
from stamp import stamp

LESSON, OTHER = "notebooks/06_splitter.ipynb", "notebooks/05_nsp_scoring.ipynb"


@pytest.fixture(scope="module")
def small_edition():
    wanted = LESSON, OTHER, "docs/", "notebooks/colab/", "pyproject", "helpers/__init__"
    files = {name: content for name, content in edition().items() if name.startswith(wanted)}
    return files | {"data/weights/none": b""}


class Student:
    """Has one Drive, and runs the cell in one runtime after another."""

    def __init__(self, files, home, monkeypatch):
        self.files, self.home, self.monkeypatch = files, home, monkeypatch
        self.folder = home / "google/MyDrive/bert-course"
        self.folder.parent.mkdir(parents=True)
        self.uploads = [self.zip()]  # what they choose, each time that they are asked
        self.mount_error, self.pip_fails = None, False
        self.downloads, self.commands, self.events = [], [], []

    def zip(self, changes=None):
        files = {**self.files, **(changes or {})}
        write_zip({k: v for k, v in files.items() if v is not None}, self.home / "packed.zip")
        return (self.home / "packed.zip").read_bytes()

    def newer_zip(self):
        return self.zip({k: self.files[k].replace(b"BERT", b"NEWER") for k in (LESSON, OTHER)})

    def mount(self, where):
        if self.mount_error:
            raise self.mount_error
        self.events.append("mount")
        if not Path(where).exists():
            Path(where).symlink_to(self.home / "google")

    def upload(self):
        if not self.uploads:
            return {}
        time.sleep(0.02)  # so that the file is the newest
        # Colab never overwrites a file, and may still report the name that the student chose.
        Path(f"course ({len(os.listdir())}).zip").write_bytes(self.uploads[0])
        return {"course.zip": self.uploads.pop(0)}

    def command(self, command, **_):
        self.commands.append(command)
        return SimpleNamespace(returncode=self.pip_fails, stdout="", stderr="no such package")

    def new_runtime(self):
        self.monkeypatch.chdir(tempfile.mkdtemp(dir=self.home))

    def run(self, name="06_splitter.ipynb", address=""):
        notebook = nbformat.reads(self.files[LESSON].decode(), as_version=4)
        stamp(notebook, name, address)
        names = {"get_ipython": lambda: SimpleNamespace(system=os.system)}
        exec(TransformerManager().transform_cell(notebook.cells[1].source), names)
        return names

    def installed(self):
        command = [command for command in self.commands if "install" in command][-1]
        return Path(command[command.index("install") + 1])


@pytest.fixture
def student(small_edition, tmp_path, monkeypatch):
    student = Student(small_edition, tmp_path, monkeypatch)
    drive = SimpleNamespace(mount=student.mount)
    drive.flush_and_unmount = lambda: student.events.append("flush")
    files = SimpleNamespace(upload=student.upload, download=student.downloads.append)
    colab = SimpleNamespace(drive=drive, files=files)
    for name, module in {"": colab, ".drive": drive, ".files": files}.items():
        monkeypatch.setitem(sys.modules, f"google.colab{name}", module)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(os, "getxattr", lambda path, _: f"ID{path.stem}".encode(), raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(subprocess, "run", student.command)
    student.new_runtime()
    return student


def test_the_zip_is_uploaded_once_and_everything_is_kept_on_drive(student, capsys):
    student.run()
    student.run()
    student.new_runtime()
    student.run()
    assert capsys.readouterr().out.count("Choose course.zip") == 1
    for name in "HELPERS_RUNS", "HELPERS_FIGURES", "HELPERS_CHECKPOINTS":
        assert Path(os.environ[name]).resolve().is_relative_to(student.folder.resolve())


def test_the_copies_on_drive_link_to_each_other_and_keep_the_students_changes(student):
    student.run()
    copy = student.folder / LESSON
    text = "\n".join(cell.source for cell in nbformat.read(copy, as_version=4).cells)
    assert "](https://colab.research.google.com/drive/ID05_nsp_scoring)" in text
    assert "](https://drive.google.com/file/d/IDspeed/view)" in text
    copy.write_text("my answers [x](05_nsp_scoring.ipynb)")
    student.run()
    assert copy.read_text() == "my answers [x](05_nsp_scoring.ipynb)"


@pytest.mark.parametrize("name", ["course.zip", "course (7).zip"])
@pytest.mark.parametrize("same_runtime", [True, False])
def test_a_newer_zip_renews_untouched_copies_alone(student, name, same_runtime, capsys):
    student.run()
    edited = (student.folder / LESSON).read_bytes().replace(b"BERT", b"my note", 1)
    (student.folder / LESSON).write_bytes(edited)
    if not same_runtime:
        student.new_runtime()
    time.sleep(0.02)
    Path(name).write_bytes(student.newer_zip())
    student.run()

    renewed = (student.folder / OTHER).read_bytes()
    assert b"NEWER" in renewed and b"/drive/ID06_splitter" in renewed
    assert (student.folder / LESSON).read_bytes() == edited
    assert f"Your {LESSON} is kept" in capsys.readouterr().out
    assert (student.folder / "course.zip").read_bytes() == student.newer_zip()
    assert b"NEWER" in (student.installed() / LESSON).read_bytes()


def bad_zips(student):
    good = student.zip()
    return [
        b"",
        b"not a zip",
        good[: len(good) // 2],
        good[:5000] + bytes(100) + good[5100:],
        student.zip({"notebooks/colab/unpack.py": None}),
        student.zip({"helpers/__init__.py": None}),
    ]


def test_a_wrong_or_broken_zip_is_refused_and_the_cell_asks_again(student, capsys):
    student.uploads = [*bad_zips(student), student.zip()]
    student.run()
    assert capsys.readouterr().out.count("That zip is not the course") == 6
    assert (student.folder / "course.zip").read_bytes() == student.zip()


def test_a_wrong_zip_never_replaces_the_good_one(student):
    student.run()
    for content in bad_zips(student):
        student.new_runtime()
        Path("course.zip").write_bytes(content)
        student.run()
        assert (student.folder / "course.zip").read_bytes() == student.zip()


def test_a_zip_that_pip_refuses_does_not_replace_the_good_one(student):
    student.run()
    student.new_runtime()
    Path("course.zip").write_bytes(student.newer_zip())
    student.pip_fails = True
    with pytest.raises(RuntimeError, match="(?s)pip could not.*no such package"):
        student.run()
    assert (student.folder / "course.zip").read_bytes() == student.zip()


def test_a_damaged_zip_on_drive_is_replaced(student):
    student.folder.mkdir()
    (student.folder / "course.zip").write_text("half a zip")
    student.run()
    assert (student.folder / "course.zip").read_bytes() == student.zip()


def test_a_folder_that_the_student_zipped_again_works(student):
    student.zip()
    shutil.unpack_archive(student.home / "packed.zip", student.home / "again/Downloads")
    student.uploads = [
        Path(shutil.make_archive("../a", "zip", student.home / "again")).read_bytes()
    ]
    student.run()
    assert (student.folder / LESSON).exists()


def test_a_cancelled_upload_ends_the_cell(student):
    student.uploads = []
    with pytest.raises(AssertionError, match="No file was chosen"):
        student.run()


def test_with_an_address_the_cell_fetches_the_sites_zip(student):
    student.uploads = []
    (student.home / "site").mkdir()
    (student.home / "site/course.zip").write_bytes(student.newer_zip())
    student.run(address=(student.home / "site").as_uri())
    assert b"NEWER" in (student.installed() / LESSON).read_bytes()


def test_a_failed_mount_is_named_and_a_second_try_loses_nothing(student, capsys):
    student.mount_error = ValueError("mount failed: timeout")
    names = student.run()
    printed = capsys.readouterr().out
    assert "mount failed: timeout" in printed and "run this cell again" in printed
    assert "download_results()" in printed and not Path("drive").exists()
    figures = Path(os.environ["HELPERS_FIGURES"])
    figures.mkdir(parents=True)
    (figures / "mine.png").write_text("a figure")
    names["download_results"]()
    assert zipfile.ZipFile(*student.downloads).read("figures/mine.png") == b"a figure"

    student.mount_error = None
    student.run()
    assert [path.read_text() for path in student.folder.rglob("mine.png")] == ["a figure"]
    figures.mkdir()  # `helpers` has read this place already, and goes on writing there
    assert (student.folder / "figures").is_dir()


def test_the_student_is_told_how_to_send_the_last_writes(student, capsys):
    save_to_drive = student.run()["save_to_drive"]
    assert "save_to_drive()" in capsys.readouterr().out
    save_to_drive()
    assert student.events == ["mount", "flush", "mount"]


def test_a_full_drive_is_named_and_keeps_the_good_zip(student, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    student.run()
    Path("course.zip").write_bytes(student.newer_zip())
    monkeypatch.setattr(shutil, "copyfile", full)
    with pytest.raises(RuntimeError, match="Drive refused.*No space"):
        student.run()
    assert (student.folder / "course.zip").read_bytes() == student.zip()


def test_only_the_trainer_lesson_removes_torchao(student):
    student.run()
    assert not [command for command in student.commands if "torchao" in command]
    student.run("18_trainer_and_peft.ipynb")
    assert [command for command in student.commands if "torchao" in command]


def test_an_old_transformers_in_memory_asks_for_a_restart_each_time(student, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(__version__="3.0.0"))
    for _ in range(2):
        with pytest.raises(RuntimeError, match="transformers.*Restart"):
            student.run()


def test_an_old_course_in_memory_asks_for_a_restart(student, monkeypatch):
    student.run()
    newer = SimpleNamespace(parts=("helpers", "bfs.py"), hash=SimpleNamespace(value="new"))
    monkeypatch.setattr(metadata, "files", lambda _: [newer])
    with pytest.raises(RuntimeError, match="helpers.*Restart"):
        student.run()


def test_pips_real_error_is_shown(tmp_path):
    with pytest.raises(RuntimeError, match="(?s)pip could not.*not installable"):
        set_up.pip("install", str(tmp_path))


def test_no_warning_about_a_token(student, recwarn):
    student.run()
    warnings.warn("\nThe secret `HF_TOKEN` does not exist in your Colab secrets.", stacklevel=1)
    assert not [warning for warning in recwarn if "HF_TOKEN" in str(warning.message)]
