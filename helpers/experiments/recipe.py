"""What else a result depends on, beside its settings: constants, and the notebook's own code."""

import ast
import dis
import hashlib
import inspect
import json
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import asdict, is_dataclass
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from helpers.files import Record

# The values behind every result and weights file that records no recipe.
UNRECORDED = {
    **{"SEED": 0, "MAX_VISITS": 15, "LEAST_WEIGHT": 0.02, "WINDOW": 64, "MARGIN": 8},
    **{"REDUCTION": 16, "VALUE_PENALTY": 0.01, "WARM_UP": 0.1, "CHECKS_PER_EPOCH": 2, "POOL": 20},
    **{"STATE_SIZE": 128, "DROPOUT": 0.5, "RATE": 0.1, "BATCH_SIZE": 16, "ANNEALING": 0.05},
    **{"LOWEST_RATE": 0.0001, "MAX_EPOCHS": 1000, "WORD_TOKENS": 6},
}
WITHOUT_EFFECT = {"SCALE", "FORMAT", "TEXTS_AT_ONCE", "WORD_BUDGET", "SECONDS_BETWEEN_SAVES"}


def short_hash(value: Any) -> str:
    """A name for anything that JSON can hold, or a dataclass."""
    return hashlib.sha256(json.dumps(value, default=asdict).encode()).hexdigest()[:12]


def agrees(stored: Record | None, wanted: Record) -> bool:
    """Only names that both know count, so a release that adds a constant orphans no result."""
    stored, wanted = UNRECORDED if stored is None else stored, {"code": None} | wanted
    return all(stored[name] == wanted[name] for name in stored.keys() & wanted.keys())


def constants(*modules: ModuleType) -> Record:
    """The modules' numbers with names in capitals."""
    return {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if name.isupper() and isinstance(value, int | float) and name not in WITHOUT_EFFECT
    }


def recipe_of(function: Any) -> Record:
    """A hash of a notebook's function, and of the functions, classes and constants that it uses.

    Comments and layout do not count. Of `helpers` only the constants do, so an upgrade goes on
    with the same results.
    """
    own: Record = {}
    modules: set[str] = set()
    cell = getattr(function, "func", function).__module__  # "__main__", in a notebook

    def visit(name: str, value: Any) -> None:
        if isinstance(value, partial):
            visit(f"{name}.ARGUMENTS".upper(), [value.args, value.keywords])
            value = value.func
        value = inspect.unwrap(value) if callable(value) else value
        kind = value if isinstance(value, FunctionType | type | ModuleType) else type(value)
        home = kind.__name__ if isinstance(kind, ModuleType) else kind.__module__ or ""
        if name in own or name in WITHOUT_EFFECT:
            return
        if home.startswith("helpers"):
            modules.add(home)
        elif home == cell and isinstance(value, FunctionType):
            own[name] = _source(value)
            for used in _used_by(value):
                visit(*used)
        elif home == cell:
            own[name] = None
            for member, method in vars(kind).items():
                if isinstance(method, FunctionType):
                    visit(f"{kind.__name__}.{member}", method)
        elif name.isupper() or isinstance(value, str | int | float):
            own[name] = json.loads(json.dumps(value, skipkeys=True, default=_plain))

    visit("", function)
    found = constants(*(sys.modules[name] for name in sorted(modules))) if own else {}
    found |= {name: value for name, value in own.items() if name in UNRECORDED}
    return found | ({"code": short_hash(sorted(own.items()))} if own else {})


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if is_dataclass(value):
        return repr(value)
    return value.tolist() if hasattr(value, "tolist") else type(value).__name__


def _source(function: FunctionType) -> str:
    try:
        source = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):  # typed at a prompt, or a lambda in the middle of a line
        steps = [step for code in _codes(function.__code__) for step in dis.get_instructions(code)]
        source = repr([(s.opname, s.argrepr) for s in steps if not isinstance(s.argval, CodeType)])
    return source


def _used_by(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for number, default in enumerate(function.__defaults__ or ()):
        yield f"{function.__qualname__}.{number}", default
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield name, cell.cell_contents
    for code in _codes(function.__code__):
        for step in dis.get_instructions(code):
            if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
                yield step.argval, function.__globals__[step.argval]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
