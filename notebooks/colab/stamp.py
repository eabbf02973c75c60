"""Write the set-up cell and the Colab badge into every notebook (`make stamp`)."""

import json
import re
import tomllib
from pathlib import Path

import nbformat
from nbformat import NotebookNode

ROOT = Path(__file__).resolve().parents[2]
EXTRAS = dict.fromkeys(["00", "07", "08", "09", "10"], "thesis")
EXTRAS |= {"14": "scoring", "15": "scoring", "16": "finetuning", "17": "finetuning"}
EXTRAS |= {"18": "trainer"}
# These would only use up the student's free GPU hours. The last four are the assignments.
WITHOUT_GPU = {"A_", "01", "02", "03", "05", "19", "1_", "2_", "3_", "4_"}
BADGE = "[![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)]"
CELL = """\
# Set-up on Colab. On your own computer this cell does nothing.
import sys

if "google.colab" in sys.modules:
    import runpy
    import shutil
    from pathlib import Path

    from google.colab import drive, files

    ADDRESS = {address}  # the course's git address, used unless you upload course.zip
    KEEP_ON_DRIVE = True  # the course, your figures and your runs then outlast this runtime
    if KEEP_ON_DRIVE:
        try:
            drive.mount(str(Path("drive").resolve()))
        except Exception:  # access was not given
            KEEP_ON_DRIVE = False
    kept = Path("drive/MyDrive/bert-course/course.zip")
    if Path("course.zip").exists():
        shutil.unpack_archive("course.zip", "course")
    elif Path("course").exists():
        pass
    elif ADDRESS:
        !git clone --quiet --depth 1 "{{ADDRESS}}" course
    elif kept.exists():
        shutil.unpack_archive(kept, "course")
    else:
        print("Choose the course's zip file. With Drive, you do this only once.")
        for name in files.upload():
            shutil.unpack_archive(Path(name).replace("course.zip"), "course")
    script = next(Path("course").rglob("colab/set_up.py"), None)
    assert script, "No course found: upload its folder as course.zip, in the Files panel."
    colab = runpy.run_path(str(script))
    colab["set_up"]("{extras}", KEEP_ON_DRIVE, gpu={gpu})
    download_results = colab["download_results"]"""


def course_address() -> str:
    return tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["course"]["address"]


def stamp(notebook: NotebookNode, name: str, address: str) -> None:
    """The cell goes under the title. Only a GitHub address gets a badge: Colab opens no other."""
    title, second = notebook.cells[:2]
    if second.id != "set-up":
        notebook.cells.insert(1, second := nbformat.v4.new_code_cell(id="set-up"))
    extras, gpu = EXTRAS.get(name[:2], ""), name[:2] not in WITHOUT_GPU
    second.source = CELL.format(address=json.dumps(address), extras=extras, gpu=gpu)
    second.metadata.update(cellView="form", jupyter={"source_hidden": True})
    if gpu:
        notebook.metadata.update(accelerator="GPU", colab={"gpuType": "T4"})

    title.source = title.source.partition(f"\n\n{BADGE}")[0]
    if found := re.fullmatch(r"https://github\.com/([^/]+/[^/]+?)(\.git)?/?", address):
        link = f"https://colab.research.google.com/github/{found[1]}/blob/main/notebooks/{name}"
        title.source += f"\n\n{BADGE}({link})"


if __name__ == "__main__":
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        document = nbformat.read(path, as_version=4)
        stamp(document, path.name, course_address())
        nbformat.write(document, path)
    for path in sorted(ROOT.glob("notebooks/assignments/*.ipynb")):
        document = nbformat.read(path, as_version=4)
        stamp(document, path.name, "")  # a clone would bring the solutions along
        nbformat.write(document, path)
