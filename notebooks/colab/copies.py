"""The course on a student's Drive: its zip, and copies of its pages that link to each other.

Colab follows a relative link only in a notebook from GitHub, so the copies get Drive's addresses.
"""

import filecmp
import os
import re
import shutil
import tempfile
import time
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

PAGES = ("notebooks/*.ipynb", "notebooks/assignments/*.ipynb", "*.md", "[!.]*/*.md")
LINK = re.compile(r"\]\(([^)#:\s]+\.(?:ipynb|md))(?:#[^)\s]*)?\)")
DRIVE_LINK = re.compile(r"\]\(https://(colab\.research|drive)\.google\.com/(drive|file)/[^)\s]*\)")
SYNC_SECONDS = 60  # how long Drive may take to give new files their addresses


def keep_course(root: Path, archive: Path, folder: Path) -> None:
    """`archive` is unpacked in `root`. A copy that the student has changed is never written to."""
    kept = folder / "course.zip"
    is_new = archive.exists() and not (kept.exists() and filecmp.cmp(archive, kept, shallow=False))
    pages = pages_of(root)
    old_pages = pages_in_zip(kept) if is_new else pages

    untouched = []
    for name, text in pages.items():
        copy = folder / name
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(text, "utf-8")
        theirs = without_links(copy.read_text("utf-8", errors="replace"))
        if theirs in (without_links(text), without_links(old_pages.get(name, text))):
            untouched.append(name)
        elif old_pages.get(name) != text:
            print(f"Your {name} is kept as you left it. For the new one, rename yours.")

    addresses = drive_addresses([folder / name for name in pages])
    for name in untouched:
        copy = folder / name
        text = with_addresses(pages[name], copy.parent, addresses)
        if copy.read_text("utf-8") != text:
            copy.write_text(text, "utf-8")  # in place, so that the copy keeps its address

    if is_new:  # last, since the old zip tells which copies are untouched
        shutil.copyfile(archive, folder / "course.part")
        (folder / "course.part").replace(kept)

    print(f"Your copies of the notebooks are on your Drive, in {folder.name}/notebooks.")
    for copy, address in addresses.items():
        if copy.suffix == ".ipynb":
            print(f"  {copy.stem:30} {address}")


def pages_of(root: Path) -> dict[Path, str]:
    paths = [path for pattern in PAGES for path in sorted(root.glob(pattern))]
    return {path.relative_to(root): path.read_text("utf-8") for path in paths}


def pages_in_zip(archive: Path) -> dict[Path, str]:
    """Nothing, if the zip is missing or damaged."""
    damage = OSError, ValueError, zipfile.BadZipFile, zlib.error
    with suppress(*damage), tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(archive, folder)
        [script] = Path(folder).rglob("colab/set_up.py")
        return pages_of(script.parents[2])
    return {}


def drive_addresses(copies: list[Path]) -> dict[Path, str]:
    """Where each file opens in a browser. A file that Drive has not yet received is left out."""
    deadline = time.monotonic() + SYNC_SECONDS
    # Until it has received a file, Drive gives it an id that starts with "local-".
    while any(drive_id(copy).startswith("local-") for copy in copies):
        if time.monotonic() > deadline:
            break
        time.sleep(1)
    addresses = {}
    for copy in copies:
        key = drive_id(copy)
        if not key or key.startswith("local-"):
            continue
        if copy.suffix == ".ipynb":
            addresses[copy.resolve()] = f"https://colab.research.google.com/drive/{key}"
        else:
            addresses[copy.resolve()] = f"https://drive.google.com/file/d/{key}/view"
    return addresses


def drive_id(path: Path) -> str:
    try:
        return os.getxattr(path, "user.drive.id").decode()
    except OSError:
        return ""


def with_addresses(text: str, folder: Path, addresses: dict[Path, str]) -> str:
    def absolute(link: re.Match[str]) -> str:
        target = (folder / link[1]).resolve()
        return f"]({addresses.get(target, link[1])})"

    return LINK.sub(absolute, text)


def without_links(text: str) -> str:
    return LINK.sub("]()", DRIVE_LINK.sub("]()", text))
