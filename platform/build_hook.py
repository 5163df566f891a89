"""Builds the browser code with the package, and puts it and the templates into wheels."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BrowserBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        npm = shutil.which("npm")
        if npm is None:
            raise RuntimeError("Building Readroom needs Node.js 20 or newer, with npm.")
        static = Path(self.root) / "static"
        installed = static / "node_modules" / ".package-lock.json"
        lock = static / "package-lock.json"
        if not installed.exists() or installed.stat().st_mtime < lock.stat().st_mtime:
            subprocess.run([npm, "ci", "--no-audit", "--no-fund"], cwd=static, check=True)
        subprocess.run([npm, "run", "build"], cwd=static, check=True)
        if version == "standard":  # an editable install reads both from the checkout
            for directory in ("templates", "static/dist"):
                build_data["force_include"][directory] = f"readroom/{directory}"
