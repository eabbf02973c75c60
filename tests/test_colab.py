"""The set-up cell, as `make stamp` writes it into the notebooks."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from execute import FOLDER, ROOT, lessons
from stamp import BADGE, EXTRAS, course_address, site_of, stamp

FIRST = FOLDER / "00_start_here.ipynb"
each_lesson = pytest.mark.parametrize("path", lessons(), ids=lambda path: path.stem)


@each_lesson
def test_is_stamped_and_silent_locally(path):
    committed, stamped = (nbformat.read(path, as_version=4) for _ in range(2))
    stamp(stamped, path.name, course_address())
    assert stamped == committed, "run `make stamp`"
    assert committed.cells[1].outputs == []


@each_lesson
def test_installs_the_extra_that_it_imports(path):
    cells = nbformat.read(path, as_version=4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    signs = {
        "thesis": r"(import|from) flair|ThesisClassifier\(.*\.fit\(",
        "finetuning": "import adapters",
        "trainer": "from peft",
        "scoring": "from seqeval|finetuning.scores",
    }
    needed = next((extra for extra, sign in signs.items() if re.search(sign, code, re.S)), None)
    assert EXTRAS.get(path.name[:2]) == needed


@each_lesson
def test_asks_for_a_gpu_unless_it_uses_none(path):
    notebook = nbformat.read(path, as_version=4)
    uses_one = "does not use a GPU" not in notebook.cells[0].source
    assert (notebook.metadata.get("accelerator") == "GPU") == uses_one


@pytest.mark.parametrize("ending", ["", "/", ".git"])
def test_a_github_address_gives_its_site_and_one_badge_that_can_be_removed(ending):
    notebook = nbformat.read(FIRST, as_version=4)
    address, cells = f"https://github.com/OWNER/NAME{ending}", len(notebook.cells)
    for _ in range(2):
        stamp(notebook, FIRST.name, address)
    title, cell = notebook.cells[:2]
    assert title.source.count(BADGE) == 1 and len(notebook.cells) == cells
    assert title.source.endswith(f"/github/OWNER/NAME/blob/main/notebooks/{FIRST.name})")
    assert " https://owner.github.io/NAME/course.zip\n" in cell.source
    assert "git clone" not in cell.source

    stamp(notebook, FIRST.name, "")
    assert "NAME" not in title.source + cell.source


def test_an_assignment_gets_no_badge_that_would_open_its_solution():
    notebook = nbformat.read(FOLDER / "assignments/1_encoder.ipynb", as_version=4)
    stamp(notebook, "1_encoder.ipynb", "https://github.com/OWNER/NAME")
    assert "github.com" not in notebook.cells[0].source + notebook.cells[1].source
    assert BADGE not in notebook.cells[0].source


def test_an_address_is_a_site():
    assert site_of("https://example.org/~me/bert/") == "https://example.org/~me/bert"
    assert site_of("https://github.com/Me/me.github.io") == "https://me.github.io"
    for address in "git@example.org:me/bert", "https://example.org/a.git", "https://a.org/$(id)":
        with pytest.raises(ValueError, match="address|site"):
            site_of(address)


@pytest.mark.skipif("COLAB_PACKAGES" not in os.environ, reason="names no list of Colab's")
def test_the_rehearsal_has_the_versions_of_colabs_published_list():
    def pins(path):
        found = re.findall(r"(?m)^([\w.-]+)==([^+\s]+)", Path(path).read_text("utf-8"))
        return {re.sub("[_.]", "-", name).lower(): version for name, version in found}

    ours = pins(ROOT / "tools/colab_versions.txt")
    assert ours.items() <= pins(os.environ["COLAB_PACKAGES"]).items()
    assert {"accelerate", "peft", "tensorflow", "torchao", "torchvision"} <= ours.keys()
