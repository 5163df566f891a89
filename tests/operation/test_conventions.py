"""Conventions of the source tree that neither ruff nor import-linter checks."""

import ast
from collections import defaultdict
from functools import cache
from importlib.util import resolve_name

import pytest

from tests.support.requirements import REPOSITORY_ROOT

CODE_DIRECTORIES = ("benchmarks", "docs", "inference", "platform", "studies", "tests", "training")
FRAMEWORK_CLASS_NAMES = {"Command", "Migration"}


@cache
def parse_modules():
    """Return the syntax tree of each Python file, by its path in the repository."""
    return {
        path.relative_to(REPOSITORY_ROOT): ast.parse(path.read_bytes())
        for directory in CODE_DIRECTORIES
        for path in (REPOSITORY_ROOT / directory).rglob("*.py")
    }


def iter_imported_names(tree, package):
    """Yield the absolute dotted name of each import in `tree`, a module of `package`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def find_forbidden_imports(tree, package):
    return [
        name
        for name in iter_imported_names(tree, package)
        if name.partition(".")[0] in ("benchmarks", "conftest", "tests")
        and not f"{name}.".startswith("tests.support.")
    ]


@pytest.mark.parametrize(
    ("source", "is_forbidden"),
    [
        ("import benchmarks.load", True),
        ("def f():\n from tests.studies.conftest import start", True),
        ("from . import test_other", True),
        ("from tests.support import site", False),
        ("from studies.core import access", False),
    ],
)
def test_find_forbidden_imports(source, is_forbidden):
    assert bool(find_forbidden_imports(ast.parse(source), "tests.studies")) == is_forbidden


def test_tests_share_code_only_through_tests_support():
    violations = [
        f"{path} imports {name}"
        for path, tree in parse_modules().items()
        if path.parts[0] == "tests"
        for name in find_forbidden_imports(tree, ".".join(path.parent.parts))
    ]
    assert not violations, "\n".join(violations)


def test_each_module_level_class_has_a_unique_name():
    paths_by_name = defaultdict(list)
    for path, tree in parse_modules().items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and node.name not in FRAMEWORK_CLASS_NAMES:
                paths_by_name[node.name].append(str(path))
    assert "Project" in paths_by_name
    assert not {name: paths for name, paths in paths_by_name.items() if len(paths) > 1}
