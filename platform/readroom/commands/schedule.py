from typing import Annotated

import typer

from inference.errors import InputError

app = typer.Typer()
MAX_ROWS = 10_000_000


@app.command()
def schedule(
    cases: Annotated[int, typer.Option(min=1, max=100_000, help="Schedule this many cases.")],
    arms: Annotated[str, typer.Option(help="Name the arms, with commas between them.")],
    readers: Annotated[int, typer.Option(min=1, help="Print a list for this many readers.")],
    seed: Annotated[int, typer.Option(help="The same seed gives the same list.")],
    min_gap: Annotated[
        int | None,
        typer.Option(
            min=0, help="Use one sitting, with this many screens between a case's versions."
        ),
    ] = None,
    repeats: Annotated[
        int, typer.Option(min=0, max=1000, help="Add this many hidden repeats for each reader.")
    ] = 0,
) -> None:
    """Print a randomisation list as CSV. By default each case comes once in each sitting."""
    from studies.scheduling.plan import BlockPlan, SchedulePlan
    from studies.scheduling.schedule import build_schedule
    from studies.tables.write import write_csv

    names = tuple(name.strip() for name in arms.split(","))
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise InputError("Give each arm once, by name, such as --arms standard,vhc.")
    if repeats > cases:
        raise InputError(f"There cannot be {repeats} repeats of {cases} cases.")
    block = BlockPlan("main", tuple(map(str, range(1, cases + 1))), names, repeats=repeats)
    if (min_gap or 0) > block.largest_gap:
        raise InputError(f"With {cases} cases, --min-gap can be {block.largest_gap} at most.")
    if block.screens * readers > MAX_ROWS:
        raise InputError(f"That list would have more than {MAX_ROWS:,} rows.")
    plan = SchedulePlan((block,), seed, crossover=min_gap is None, min_gap=min_gap or 0)

    rows = (
        (reader, slot.sitting, slot.position, slot.case, slot.arms[0])
        for reader in range(1, readers + 1)
        for slot in build_schedule(plan, reader)
    )
    table = write_csv(["reader", "sitting", "position", "case", "arm"], rows).decode("utf-8-sig")
    typer.echo(table.replace("\r\n", "\n"), nl=False)
