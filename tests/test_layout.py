"""The direction of imports."""

import ast
import re

import nbformat
import pytest

from helpers.settings import PACKAGE, ROOT

MAY_IMPORT = {
    "": set(),
    "messages": set(),
    "finetuning": set(),
    "experiments": {"finetuning"},
    "plots": {"experiments"},
}
ENTRANCES = {"__init__.py", "__main__.py", "cli.py"}  # they join all the parts


def test_imports_go_one_way():
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE)
        part = name.parent.name
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for imported in (f"{start}{alias.name}." for alias in node.names):
                    assert not imported.startswith("flair.") or name.name == "flair_training.py"
                    top, other, *_ = imported.split(".")
                    if (
                        top == "helpers"
                        and other in MAY_IMPORT
                        and name.as_posix() not in ENTRANCES
                    ):
                        assert other in MAY_IMPORT[part] | {part}, f"{name} imports {imported}"


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_leaves_storing_and_the_scale_to_the_runner(path):
    code = "\n".join(c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code")
    assert not re.findall(
        r"Journal|Inputs|digest|sha256|\.jsonl|torch\.save|SCALE [=!]=|\[SCALE\]", code
    )
    assert not re.findall(r"(?m)^ *del \w+(?:, \w+)*\b", code), "that cell cannot run twice"
