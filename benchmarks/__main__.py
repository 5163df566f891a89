"""`python -m benchmarks [NAME…]` prints each figure beside its peer and its target."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.report import HEADER


def main(names: list[str]) -> int:
    if len(names) == 1:
        print(f"\n## {names[0]}\n\n{HEADER}", flush=True)
        for result in import_module(f"benchmarks.{names[0]}").run():
            print(result.format_row(), flush=True)
        return 0
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    names = names or [module.stem for module in modules if "\ndef run(" in module.read_text()]
    # One process each, so that none inherits another's memory, threads or settings.
    return max(subprocess.call([sys.executable, "-m", "benchmarks", name]) for name in names)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
