from pathlib import Path
from typing import Annotated

import typer

from readroom.commands.site import Port

app = typer.Typer()


@app.command()
def demo(
    data: Annotated[
        Path | None,
        typer.Option(
            exists=True, help="Use the PET or CT scans in this directory instead of simulated ones."
        ),
    ] = None,
    port: Port = 8000,
    browser: Annotated[bool, typer.Option(help="Open the site in a browser.")] = True,
) -> None:
    """Build example studies, serve them, and print the sign-in and reader links."""
    from readroom import home, server

    home.use_demo_home()
    listener = server.bind_socket("127.0.0.1", port)

    from readroom.demo.runner import DemoRunner

    tour = DemoRunner(data)
    server.run_server(
        listener, workers=True, on_start=lambda: tour.start_demo(open_browser=browser)
    )
