"""Build the course's site from the committed notebooks and pages (`make site`)."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from sphinx.cmd.build import build_main

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path.append(str(ROOT / "notebooks/assignments"))
from hand_out import SOURCES, students_edition  # noqa: E402

# The pages keep their places, so that the links between them work as they do in the repository.
COPIED = (
    "docs/*.md data/README.md figures/README.md figures/*.png LICENSE CITATION.cff "
    "tests/test_notebook_tokenizer.py"
)
COURSE_MAP = "![The notebooks in order, part by part](figures/00_course_map.png)"


def for_reading(notebook: NotebookNode) -> NotebookNode:
    """This is also the page's download, so it must still run."""
    # The badge is a picture from another host. Its link stays.
    title = notebook.cells[0]
    title.source = re.sub(r"!\[(Open in Colab)\]\([^)]*\)", r"\1", title.source)
    for cell in notebook.cells:
        if cell.id == "set-up":
            cell.metadata.tags = ["remove-cell"]
        elif cell.metadata.get("jupyter", {}).get("source_hidden"):
            cell.metadata.tags = [*cell.metadata.get("tags", []), "hide-input"]
        pictures = [out.get("metadata", {}).get("image/png") for out in cell.get("outputs", [])]
        if alt := " ".join(picture["alt"] for picture in pictures if picture):
            cell.metadata.mystnb = {"image": {"alt": alt}}
    return notebook


def front_page() -> str:
    """The README under the course map. Its tables give the menu."""
    readme = (ROOT / "README.md").read_text("utf-8")
    menu = {
        part: re.findall(r"\]\((notebooks/\w+\.ipynb)\)", links)
        for part, links in re.findall(r"(?m)^\| ([^|]+) \| (\[.*\.ipynb\).*)$", readme)
    }
    menu["Assignments"] = [path.relative_to(ROOT).as_posix() for path in SOURCES]
    menu["Manual"] = re.findall(r"\]\(([\w/-]+\.md)\)", readme.partition("## Documentation")[2])
    page = re.sub(r"!\[.*\)", COURSE_MAP, readme, count=1)
    for part, files in menu.items():
        page += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {part}", *files, "```\n"])
    return page


def gather(folder: Path) -> None:
    def place(path: Path) -> Path:
        (target := folder / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        return target

    for path in (path for pattern in COPIED.split() for path in ROOT.glob(pattern)):
        shutil.copyfile(path, place(path))
    for path in [*ROOT.glob("notebooks/*.ipynb"), *SOURCES]:
        notebook = nbformat.read(path, as_version=4)
        notebook = students_edition(notebook) if path in SOURCES else notebook
        nbformat.write(for_reading(notebook), place(path))
    (folder / "index.md").write_text(front_page(), "utf-8")


def build(site: Path) -> int:
    """Replaces `site` only if Sphinx has no warning."""
    with tempfile.TemporaryDirectory() as scratch:
        source, html = Path(scratch, "source"), Path(scratch, "html")
        gather(source)
        options = ["--fail-on-warning", "--quiet", f"--conf-dir={HERE}", f"-d{scratch}/trees"]
        if not (failed := build_main([*options, str(source), str(html)])):
            shutil.rmtree(site, ignore_errors=True)
            shutil.copytree(html, site)
    return failed


if __name__ == "__main__":
    sys.exit(build(ROOT / "build/site"))
