"""No code of the course uses a private name of a library: those change without notice."""

import ast
import json
import re

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from helpers.settings import PACKAGE, ROOT

FOLDERS = "helpers", "tools", "benchmarks", "notebooks", "docs"
DOCUMENTED = {"_asdict", "_replace", "_fields", "_make", "_exit"}  # of NamedTuple, and os._exit
BY_NAME = {"getattr", "hasattr", "setattr", "delattr", "patch", "object", "import_module"}


def code_of(path):
    text = path.read_text("utf-8")
    if path.suffix == ".py":
        return text
    cells = [cell["source"] for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    return "\n".join(TransformerManager().transform_cell("".join(cell)) for cell in cells)


def is_private(name):
    return bool(re.fullmatch(r"_+[^_].*(?<!_)", name)) and name not in DOCUMENTED


def own_names(code):
    """The names that this code defines: functions, classes, fields and attributes of `self`."""
    names = set()
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                names.add(name)
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                names.add(name)
    return names


def private_names(code, ours=frozenset()):
    """Those that the code imports, reads, sets or overrides, and that are not its own."""
    nodes = list(ast.walk(ast.parse(code)))
    imported, used, methods = set(), set(), set()
    for node in nodes:
        match node:
            case ast.Import(names):
                imported |= {part for one in names for part in one.name.split(".")}
            case ast.ImportFrom(str(module), names) if not module.startswith("helpers"):
                imported |= {*module.split("."), *(one.name for one in names)}
            case ast.ImportFrom(_, names):
                used |= {one.name for one in names}
            case ast.Attribute(_, name) | ast.keyword(str(name)):
                used.add(name)
            case ast.Call(ast.Name(called) | ast.Attribute(_, called), args) if called in BY_NAME:
                texts = [str(one.value) for one in args if isinstance(one, ast.Constant)]
                used |= {part for text in texts for part in text.split(".")}
            case ast.ClassDef(bases=[_, *_], body=body):
                methods |= {one.name for one in body if isinstance(one, ast.FunctionDef)}
    # A private method that none of our code calls is there for a library's base class to call.
    overridden = methods - used - ours
    return set(filter(is_private, imported | (used - own_names(code) - ours) | overridden))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("config._commit_hash", {"_commit_hash"}),
        ("config._attention = 'eager'", {"_attention"}),
        ("getattr(config, '_commit_hash', None)", {"_commit_hash"}),
        ("Config(_attention='eager')", {"_attention"}),
        ("import torch._dynamo", {"_dynamo"}),
        ("from scipy._lib import _util as util", {"_lib", "_util"}),
        ("patch('torch.optim._step')", {"_step"}),
        ("class Mine(Trainer):\n def _save(self): ...", {"_save"}),
        ("class Mine(Base):\n def _own(self): self._x = self._own().__doc__ + self._x", set()),
    ],
)
def test_the_check_finds_each_kind_of_use(code, expected):
    assert private_names(code) == expected


def test_no_file_uses_a_private_name_of_a_library():
    paths = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*")]
    paths = [path for path in paths if ".ipynb_checkpoints" not in path.parts]
    code = {path: code_of(path) for path in paths if path.suffix in (".py", ".ipynb")}
    assert len(code) > 50
    # Within the package, one module may override or call what another one defines.
    in_package = {path: own_names(text) for path, text in code.items() if PACKAGE in path.parents}
    found = {}
    for path, text in code.items():
        others = [names for other, names in in_package.items() if other != path]
        ours = set().union(*others) if path in in_package else set()
        found[str(path.relative_to(ROOT))] = private_names(text, ours)
    assert {path: names for path, names in found.items() if names} == {}
