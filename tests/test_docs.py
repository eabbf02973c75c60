"""The Python examples, commands and look files of the README and docs/ really run.

Each page runs from top to bottom, in a folder of its own that holds the files which it names.
The models are the real ones, but for bert-large.
"""

import io
import os
import re
import shlex
import shutil
import textwrap
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

from helpers.cli import main
from helpers.plots.report import read_look
from helpers.settings import BERT_LARGE, DATA, ROOT

BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
FLAIR_RUNS = version("transformers").startswith("4.")
COMMAND = re.compile(r"python3? -m helpers\b(.*)")


def examples_of(page):
    """Each example's kind and code, in the order of the page."""
    examples = []
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language in ("python", "toml"):
            examples.append((language, textwrap.dedent(code)))
        else:
            examples += [("command", one) for one in COMMAND.findall(code.replace("\\\n", " "))]
    return examples


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples_of(page)
]


@pytest.fixture
def readers_folder(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_bert, BERT_LARGE)  # a folder of that name comes before the hub's model
    shop = pd.read_csv(DATA / "window_shop.csv")
    shop[::8].to_csv("messages.csv", index=False)
    shop[1::32].to_csv("other_messages.csv", index=False)
    for name, start in ("traffic.csv", 2), ("more_traffic.csv", 3):
        other = pd.DataFrame({"text": [f"where is bus {start} going"], "label": ["other"]})
        pd.concat([shop[start::32], other]).to_csv(name, index=False)
    shop[4::32][["text"]].to_excel("new_messages.xlsx", index=False)
    Path("one_message_a_line.txt").write_text("\n".join(shop["text"][5::32]), "utf-8")
    # This also takes back the variables that a command sets.
    with patch.dict(os.environ, HELPERS_RUNS=str(tmp_path / "runs"), HELPERS_FIGURES="figures"):
        yield


def run_command(line):
    arguments, _, stdin = line.partition(" < ")
    typed = Path(stdin.split()[0]).read_bytes() if stdin else b""
    with patch("sys.stdin", io.TextIOWrapper(io.BytesIO(typed))):
        assert main(shlex.split(arguments, comments=True)) == 0, f"python -m helpers{line}"


def test_the_examples_are_found():
    kinds = {kind for page in PAGES for kind, _ in examples_of(page)}
    assert kinds == {"python", "toml", "command"} and ROOT / "README.md" in PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(page, readers_folder, request):
    if page.name == "variants.md":
        request.getfixturevalue("opinosis")  # a test downloads no corpus
    names = {"__name__": "__main__"}
    for number, (kind, code) in enumerate(examples_of(page)):
        file = Path(f"example_{number}.{kind}")
        file.write_text(code, "utf-8")
        if kind == "python":
            exec(compile(code, file.resolve(), "exec"), names)
        elif kind == "toml":
            read_look(file)
        elif FLAIR_RUNS or not code.startswith(" thesis"):
            run_command(code)
