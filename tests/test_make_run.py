"""`make run` installs on every Python that it names, and loses nothing of the student's."""

import os
import re
import subprocess
import sys
from importlib.metadata import distributions

import execute
import install
import nbformat
import pytest
from edition import tracked
from nbformat.v4 import new_code_cell, new_notebook
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = execute.ROOT


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))


def notebook_at(path, code):
    nbformat.write(new_notebook(cells=[new_code_cell(code)]), path)
    return path


def test_it_runs_every_tracked_lesson_and_nothing_else(lecturers_checkout):
    names = [name for name in tracked(ROOT) if re.fullmatch(r"notebooks/[^/]+\.ipynb", name)]
    assert (lecturers_checkout / "notebooks/1_encoder.ipynb").exists()
    assert execute.lessons(lecturers_checkout) == [lecturers_checkout / name for name in names]


@pytest.mark.notebook
def test_a_notebook_that_is_saved_while_it_runs_keeps_the_edit(tmp_path, capsys):
    path = tmp_path / "lesson.ipynb"
    notebook_at(path, f"open({str(path)!r}, 'w').write('my edit')")
    execute.main([path])
    assert path.read_text() == "my edit"
    assert "your version stays" in capsys.readouterr().out


@pytest.mark.notebook
def test_a_failing_notebook_is_left_alone_and_the_next_one_runs(tmp_path):
    bad = notebook_at(tmp_path / "bad.ipynb", "1 / 0")
    good, before = notebook_at(tmp_path / "good.ipynb", "print(6 * 7)"), bad.read_bytes()
    with pytest.raises(SystemExit, match="Failed: bad.ipynb$"):
        execute.main([bad, good])
    assert bad.read_bytes() == before
    assert nbformat.read(good, as_version=4).cells[0].outputs[0].text == "42\n"


def test_a_full_disk_leaves_the_notebook_whole(tmp_path, monkeypatch):
    def full(file):
        os.ftruncate(file, 10)
        raise OSError(28, "No space left on device")

    path = notebook_at(tmp_path / "lesson.ipynb", "pass")
    before = path.read_bytes()
    monkeypatch.setattr(execute, "execute", lambda notebook: notebook.cells.clear())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SystemExit):
        execute.main([path])
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("version", [(3, 9, 6), (3, 11, 1), (3, 15, 0)])
def test_another_python_gets_one_line_before_anything_is_installed(version, monkeypatch):
    monkeypatch.setattr(subprocess, "run", None)
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "version_info", version)
        install.main()
    assert re.fullmatch(r"The course needs Python 3\.11\.2 to 3\.14.*", str(stop.value))


def test_every_locked_package_admits_every_python_that_the_course_names():
    pins = re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "requirements.lock").read_text("utf-8"))
    locked = {(canonicalize_name(name), version) for name, version in pins}
    pythons = [f"3.{minor}.{patch}" for minor in range(11, 15) for patch in range(12)][2:]
    checked = 0
    for package in distributions():
        if (canonicalize_name(package.name), package.version.removesuffix("+cpu")) in locked:
            admits = SpecifierSet(package.metadata.get("Requires-Python", ""))
            assert [python for python in pythons if python not in admits] == [], package.name
            checked += 1
    assert checked > 0.9 * len(locked)
