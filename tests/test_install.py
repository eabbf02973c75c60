"""The package works on the newest releases, in a new environment far from the checkout.

Only commits reach the git URL.
"""

import json
import os
import re
import subprocess
import sys

import pytest

from helpers.settings import ROOT

ROWS = """text,label
where is my parcel,delivery
has my order been sent,delivery
when will the package arrive,delivery
i want my money back,refund
please refund this purchase,refund
can i be reimbursed,refund
"""
# The search that notebook 00 draws, and then a variant on the stored trees.
SEARCH = """
from importlib.util import find_spec
from helpers import NspSplitter, Thesis, ThesisClassifier, search
from helpers.corpora import THESIS_MESSAGE
from helpers.settings import BERT_BASE

assert not find_spec("flair")
classifier = ThesisClassifier.load("window_shop")
[result] = search([THESIS_MESSAGE], classifier, NspSplitter(BERT_BASE), 0.9, ["Small Talk"])
print(result.label, len(result.visits))

thesis = Thesis("window_shop")
thesis.add("best first", order="best")
thesis.save("report", format="pdf")
"""


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_environment_classifies_trains_and_searches(source, tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "HELPERS_"))}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
        [package] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "new")
    python = tmp_path / "new" / ("Scripts" if os.name == "nt" else "bin") / "python"
    # No lock, as users have none. Only torch is held, since another release is a large download.
    [torch] = re.findall(r"(?m)^torch==.*", (ROOT / "requirements.lock").read_text("utf-8"))
    run(python, "-m", "pip", "install", "--no-compile", torch, package)
    assert run(python, "-c", "import helpers; print(helpers.__file__)").startswith(str(tmp_path))

    classify = python, "-m", "helpers", "classify", "--json"
    assert json.loads(run(*classify, "how much is a skylight"))["label"] == "Pricing"
    (tmp_path / "rows.csv").write_text(ROWS)
    assert "Saved" in run(python, "-m", "helpers", "train", "rows.csv", "--out", "model")
    assert json.loads(run(*classify, "--model", "model", "i need a refund"))["label"] == "refund"
    assert run(python, "-c", SEARCH).split() == ["Pricing", "8"]
    assert (tmp_path / "report/09_fig5_4_accuracy.pdf").read_bytes().startswith(b"%PDF")
    if source == "wheel":
        helpers = python, "-m", "helpers"
        found = json.loads(run(*helpers, "evaluate", "rows.csv", "--model", "model", "--json"))
        assert (found["accuracy"], found["in_training"]) == (1, 6)
        run(*helpers, "classify", "--model", "model", "--file", "rows.csv", "--out", "out.xlsx")
        assert (tmp_path / "out.xlsx").read_bytes().startswith(b"PK")
