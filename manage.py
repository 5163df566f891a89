#!/usr/bin/env python
"""Django's commands in a checkout: the same as `readroom manage`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent / "platform"))
    from readroom.bootstrap import run_management_command

    run_management_command(sys.argv[1:])
