from typing import Annotated

import typer

from readroom.bootstrap import setup_django
from readroom.supervisor import watch_supervisor

app = typer.Typer()


@app.command()
def live(
    host: Annotated[
        str, typer.Option(help="Listen on this address, which the site must be able to reach.")
    ] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(min=0, max=65535, help="Listen on this port. With 0, any free port is used."),
    ] = 0,
) -> None:
    """Run the live view's render process. `readroom serve` starts one by itself."""
    watch_supervisor()
    setup_django(migrate=False)
    from studies.scenes.live.server import open_render_server

    with open_render_server(host, port) as server:
        server.serve_forever()
