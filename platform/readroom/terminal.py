"""Command output: progress on standard error, results on standard output."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print only JSON, at full precision.")]


def print_json(result: Any) -> None:
    typer.echo(json.dumps(result, indent=2, allow_nan=False))


@contextmanager
def show_progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a `report(done, total)` callback that drives a bar, where there is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
