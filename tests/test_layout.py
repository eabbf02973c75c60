"""The package's layout, and the direction of its imports."""

import ast
import re
from collections import Counter

import nbformat
import pytest

from helpers.settings import PACKAGE, ROOT

MODULES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text("utf-8"))
    for path in PACKAGE.rglob("*.py")
}
MAY_IMPORT = {
    "": set(),
    "messages": set(),
    "finetuning": set(),
    "experiments": {"finetuning"},
    "plots": {"experiments"},
}
ENTRANCES = {"__init__.py", "__main__.py", "cli.py", "variants.py"}  # they join all the parts
# Data flows from left to right, so no stage imports a later one.
STAGES = [{"classifier", "nsp", "splitters"}, {"bfs"}, {"metrics", "statistics"}, {"evaluation"}]


def imports_of(tree):
    """Each imported name in full, as a list of its parts."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (f"{start}{alias.name}.".split(".") for alias in node.names)


def from_helpers(tree):
    return {second for first, second, *_ in imports_of(tree) if first == "helpers"}


def test_imports_go_one_way():
    for name in MODULES.keys() - ENTRANCES:
        part = name.rpartition("/")[0]
        forbidden = {"cli", "variants", *MAY_IMPORT} - MAY_IMPORT[part] - {part} - {""}
        assert not from_helpers(MODULES[name]) & forbidden, name


def test_the_method_imports_no_later_stage():
    for number, stage in enumerate(STAGES):
        later = set().union(*STAGES[number + 1 :])
        for name in stage:
            assert not from_helpers(MODULES[f"{name}.py"]) & later, name


def test_only_training_imports_flair():
    users = {
        name for name, tree in MODULES.items() for one in imports_of(tree) if one[0] == "flair"
    }
    assert users == {"flair_training.py"}


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("notebooks/0*.ipynb")), ids=lambda path: path.stem
)
def test_the_thesis_needs_no_elective(path):
    code = "\n".join(c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code")
    late = re.findall(r'"(\w+)": "helpers.messages', (PACKAGE / "__init__.py").read_text("utf-8"))
    assert late and not from_helpers(ast.parse(code)) & {"messages", "finetuning", *late}


def test_a_reader_knows_a_file_by_its_name():
    names = Counter(name.rpartition("/")[2] for name in MODULES)
    assert {name for name, count in names.items() if count > 1} == {"__init__.py"}


def test_each_thing_has_one_entrance():
    for name in MODULES.keys() - {"__main__.py"}:
        for node in ast.walk(MODULES[name]):
            assert not (isinstance(node, ast.alias) and node.asname == node.name), name
            assert not (isinstance(node, ast.Constant) and node.value == "__main__"), name


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_leaves_storing_and_the_scale_to_the_runner(path):
    code = "\n".join(c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code")
    assert not re.findall(
        r"Journal|Inputs|digest|sha256|\.jsonl|torch\.save|SCALE [=!]=|\[SCALE\]", code
    )
    assert not re.findall(r"(?m)^ *del \w+(?:, \w+)*\b", code), "that cell cannot run twice"
