"""The set-up cell and what it calls. `make colab` runs them for real, on Colab's versions."""

import os
import re
import sys
from types import SimpleNamespace

import nbformat
import pytest
import set_up
from execute import FOLDER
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
    extras = {"flair": "thesis", "adapters": "finetuning", "seqeval": "finetuning"}
    imported = re.findall(r"^\s*(?:from|import) (\w+)", code, re.MULTILINE)
    assert {extras[name] for name in imported if name in extras} <= {EXTRAS.get(path.name[:2])}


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
