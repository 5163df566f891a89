"""Programs and data that tests need. A test skips without them, which in CI is a failure."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[2]
TEST_DATA_DIRECTORY = Path(os.environ.get("READROOM_TEST_DATA", REPOSITORY_ROOT.parent / "shared"))


def require_test_data(relative_path):
    """Return the path of `relative_path` in the public test data, or skip the test."""
    path = TEST_DATA_DIRECTORY / relative_path
    if not path.exists():
        pytest.skip(f"needs {relative_path} in the directory READROOM_TEST_DATA")
    return path


def require_program(*names):
    """Return the path of the first installed program in `names`, or skip the test."""
    search_path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    for name in names:
        if path := shutil.which(name, path=search_path):
            return path
    pytest.skip(f"needs the program {names[0]}")
