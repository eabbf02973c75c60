"""Write the set-up cell and the Colab badge into every notebook (`make stamp`)."""

import re
import tomllib
from pathlib import Path

import nbformat
from execute import lessons
from nbformat import NotebookNode

ROOT = Path(__file__).resolve().parents[1]
EXTRAS = {
    "07": "thesis",
    "14": "scoring",
    "15": "scoring",
    "16": "finetuning",
    "17": "finetuning",
    "18": "trainer",
}
# These would only use up the student's free GPU hours. The last four are the assignments.
WITHOUT_GPU = {"A_", "01", "02", "03", "05", "19", "1_", "2_", "3_", "4_"}
BADGE = "[![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)]"
GITHUB = re.compile(r"https://github\.com/([^/]+)/([^/]+?)(\.git)?/?")
CELL = """\
# Set-up on Colab. On your own computer this cell does nothing.
import sys

if "google.colab" in sys.modules:
    import os
    from glob import glob
    from zipfile import ZipFile

    from google.colab import drive, files

    KEEP_ON_DRIVE = True
    try:
        if KEEP_ON_DRIVE:
            drive.mount(os.path.abspath("drive"))
    except Exception as error:
        print(f"Drive is not connected: {{error}}. To try again, run this cell again."){fetch}
    zips = glob("drive/MyDrive/bert-course/course.zip")
    zips += sorted(glob("course*.zip"), key=os.path.getmtime)
    course = {{}}
    while "start" not in course:
        if not zips:
            print("Choose course.zip.")
            assert files.upload(), "No file was chosen."
            zips = sorted(glob("*.zip"), key=os.path.getmtime)[-1:]
        try:
            course["archive"] = archive = ZipFile(zips.pop())
            [script] = [name for name in archive.namelist() if name.endswith("colab/unpack.py")]
            exec(archive.read(script), course)
        except Exception:
            print("That zip is not the course, or it is damaged or too old.")
    download_results, save_to_drive = course["start"]("{extras}", KEEP_ON_DRIVE, gpu={gpu})"""
# The file gets the site's date, so a zip that the student uploads counts as newer.
FETCH = "\n    !curl -fsSL --remote-time -o course-site.zip {site}/course.zip"


def course_address() -> str:
    return tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["course"]["address"]


def site_of(address: str) -> str:
    """Where `make site`'s folder is published. A repository on GitHub has it on GitHub Pages."""
    if not re.fullmatch(r"(https?|file)://[\w:/.~%-]+", address):
        raise ValueError(f"The address {address!r} is not a plain https:// address.")
    github = GITHUB.fullmatch(address)
    if not github:
        if address.endswith(".git"):
            raise ValueError(f"A clone holds the solutions. In place of {address}, give the site.")
        return address.rstrip("/")
    host, name = f"{github[1]}.github.io".lower(), github[2]
    return f"https://{host}" if name.lower() == host else f"https://{host}/{name}"


def stamp(notebook: NotebookNode, name: str, address: str) -> None:
    """The cell goes under the title. Only a GitHub address gets a badge: Colab opens no other."""
    if notebook.cells[1].id != "set-up":
        notebook.cells.insert(1, nbformat.v4.new_code_cell(id="set-up"))
    title, cell = notebook.cells[:2]
    fetch = FETCH.format(site=site_of(address)) if address else ""
    gpu = name[:2] not in WITHOUT_GPU
    cell.source = CELL.format(fetch=fetch, extras=EXTRAS.get(name[:2], ""), gpu=gpu)
    cell.metadata.update(cellView="form", jupyter={"source_hidden": True})
    if gpu:
        notebook.metadata.update(accelerator="GPU", colab={"gpuType": "T4"})

    title.source = title.source.partition(f"\n\n{BADGE}")[0]
    github = GITHUB.fullmatch(address)
    # An assignment gets no badge, since the repository's copy holds the solutions.
    if github and name in {path.name for path in lessons()}:
        repository = f"https://colab.research.google.com/github/{github[1]}/{github[2]}"
        title.source += f"\n\n{BADGE}({repository}/blob/main/notebooks/{name})"


if __name__ == "__main__":
    for path in [*lessons(), *sorted(ROOT.glob("notebooks/assignments/*.ipynb"))]:
        document = nbformat.read(path, as_version=4)
        stamp(document, path.name, course_address())
        nbformat.write(document, path)
