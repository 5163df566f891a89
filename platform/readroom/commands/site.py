"""The commands that run a site: `serve`, `worker`, `accept-key` and `manage`."""

from typing import Annotated

import typer

app = typer.Typer()

Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]
Host = Annotated[
    str, typer.Option(help="The address to listen on. 0.0.0.0 opens the site to the network.")
]


@app.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    worker: Annotated[
        bool, typer.Option(help="Also run the workers and the live view's render process.")
    ] = True,
) -> None:
    """Run the site."""
    from readroom import server

    listener = server.bind_socket(host, port)

    from studies.core.accounts import get_entry_link

    server.run_server(
        listener, workers=worker, on_start=lambda: typer.echo(f"Readroom is at {get_entry_link()}")
    )


@app.command("worker")
def run_worker(
    queue: Annotated[
        list[str] | None,
        typer.Option(
            help="Serve this queue: short, compute or training. Repeat the option for several. "
            "By default, the worker serves all."
        ),
    ] = None,
    gpu: Annotated[
        int | None,
        typer.Option(min=0, help="Run compute and training jobs on the GPU with this index."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only check that a worker runs on this machine.")
    ] = False,
) -> None:
    """Run background jobs."""
    from readroom.bootstrap import setup_django

    setup_django(migrate=False)

    from readroom import workers

    if check:
        typer.echo(workers.check_local_workers())
    else:
        workers.start_worker(queue or [], gpu)


@app.command()
def accept_key() -> None:
    """Use the current secret key from now on, after the original was lost or changed."""
    from readroom.bootstrap import setup_django

    setup_django(check_key=False)

    from readroom.key_check import accept_secret_key
    from studies.design.links import count_unrecoverable_links

    if not accept_secret_key():
        typer.echo("The secret key already matches the database. Nothing was changed.")
        return
    typer.echo(
        "The secret key is accepted. Restart the site and its workers with it.\n"
        "Links that readers already have keep working. Links of open studies that cannot be "
        f"shown or emailed again until a coordinator reissues them: {count_unrecoverable_links()}."
    )


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    add_help_option=False,
)
def manage(context: typer.Context) -> None:
    """Run one of Django's commands."""
    from readroom import bootstrap

    bootstrap.run_management_command(context.args)
