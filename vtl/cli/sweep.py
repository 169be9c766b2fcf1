"""`vtl reproduce`, `demo` and `doctor`."""

import contextlib
from pathlib import Path

import click

from vtl import workspace
from vtl.cli import options
from vtl.cli.printing import print_table
from vtl.console import disk_size, duration, say
from vtl.errors import VtlError


@click.command()
@click.argument("targets", nargs=-1)
@click.option(
    "--videos", help="Run the grid on this prepared dataset instead of the paper's videos."
)
@click.option("--images", help="And on this one instead of its images.")
@click.option("--size", type=options.COUNT, help="And at this size.")
@click.option(
    "--seeds",
    type=options.COUNT,
    default=1,
    help="Runs of each, pre-training included, for a mean and a spread.",
)
@options.epochs
@options.batch
@options.engine
@options.device
@options.precision
@click.option("--scheduler", metavar="ADDRESS", help="A Dask cluster that shares this folder.")
@click.option("--dry-run", is_flag=True, help="Only print the plan, with disk and time.")
@options.yes
def reproduce(
    targets: tuple[str, ...],
    videos: str | None,
    images: str | None,
    size: int | None,
    seeds: int,
    epochs: float | None,
    batch: int | None,
    engine: str | None,
    device: str | None,
    precision: str,
    scheduler: str | None,
    dry_run: bool,
    yes: bool,
) -> None:
    """Run TARGETS: table1 to table4, fps, all (the default), or experiments by name.

    What is done is skipped, and a failure stops only what depends on it.
    """
    from vtl.data_prep import subset
    from vtl.engines.choice import choose
    from vtl.paper import diff, grid, reproduce
    from vtl.report.tables import HEADINGS
    from vtl.system import free_disk
    from vtl.training.results import collect
    from vtl.zoo import generate
    from vtl.zoo.paper import SMALL_SHARE
    from vtl.zoo.recipe import Length

    # A cluster's workers check the device and the precision for themselves.
    choice = choose(engine) if scheduler else choose(engine, device, precision=precision)
    say(str(choice))
    chosen = grid.experiments(targets, grid.Substitutes(videos, images, size))
    length = Length(epochs, batch)
    undrawn = grid.small_sets_to_draw(chosen, images)
    if length != Length() and not dry_run:
        generate.refuse_to_overwrite([experiment.name for experiment in chosen])
        for experiment in chosen:
            if experiment not in undrawn:
                generate.generate(experiment, length)
    tasks = reproduce.tasks_for(chosen, seeds)
    todo = reproduce.still_to_do(tasks, precision, undrawn)
    costs = {x: grid.cost(x.experiment, length, choice.engine, undrawn) for x in todo}
    databases = grid.databases_to_build([task.experiment for task in todo], undrawn)
    states = {experiment.train_data: "to mix" for experiment in chosen if experiment.plus}
    states |= {experiment.train_data: f"to draw from {images}" for experiment in undrawn}
    plan = [("what", "time", "disk")]
    for data, needed in databases.items():
        state = states.get(data, "not prepared; see vtl doctor")
        plan.append((str(data.path), state, disk_size(needed)))
    for task in tasks:
        if task in costs:
            seconds, disk = costs[task]
            plan.append((str(task), f"roughly {duration(seconds)}", disk_size(disk)))
        else:
            plan.append((str(task), "done", ""))
    print_table(plan, numeric=(2,))
    seconds = sum(seconds for seconds, _ in costs.values())
    needed = sum(databases.values()) + sum(disk for _, disk in costs.values())
    click.echo(
        f"{len(todo)} of {len(tasks)} runs to do: roughly {duration(seconds)} on one such "
        f"device, and {disk_size(needed)} of disk ({disk_size(free_disk(workspace.DATA))} free)"
    )
    if dry_run:
        return
    if todo:
        options.confirm("Start?", yes)
    for experiment, whole in undrawn.items():
        subset.draw(whole.dataset, experiment.dataset, experiment.size, SMALL_SHARE)
        if length != Length():
            generate.generate(experiment, length)
    given = {"--engine": engine, "--device": device}
    passed_on = [f"{flag}={value}" for flag, value in given.items() if value]
    failures = reproduce.reproduce(tasks, passed_on, precision, scheduler)
    results = collect()
    succeeded = {task.experiment for task in tasks if task not in failures}
    ran = [x.name for x in chosen if x.name in results and x in succeeded]
    rows = [diff.headline_row(results[name]).cells() for name in ran]
    if rows:
        click.echo()
        print_table([HEADINGS, *rows])
    if failures:
        causes = [f"{task}: {cause.splitlines()[0]}" for task, cause in failures.items()]
        raise VtlError("\n  ".join([f"{len(failures)} of {len(tasks)} runs failed:", *causes]))


@click.command()
@click.option("--folder", type=options.PATH, default="demo", help="The demo's own workspace.")
@options.engine
@options.device
def demo(folder: Path, engine: str | None, device: str | None) -> None:
    """Scratch against transfer against mixing, on a small generated set, in under 3 minutes."""
    from vtl.engines.choice import choose
    from vtl.paper.demo import demo

    choice = choose(engine, device)
    say(str(choice))
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder):
        (_, pretraining), *runs = demo(choice)
    click.echo("On generated data, which shows the method and says nothing of real videos:")
    top1, images = pretraining["top1"], pretraining["images"]
    click.echo(f"pre-training reached top-1 {top1:.3f} on {images} generated images")
    rows = [(what, f"{metrics['map']:.3f}", metrics["videos"]) for what, metrics in runs]
    print_table([("run", "MAP", "test videos"), *rows], numeric=(1, 2))
    click.echo(f"Everything is in {folder}/; `vtl report` there draws it.")


@click.command()
def doctor() -> None:
    """Report engines, devices, datasets and disk, with the fix for whatever is missing."""
    from vtl.paper.doctor import examine

    for subject, state, fix in examine():
        click.echo(f"{subject:18} {state}" + (f"\n{'':18} fix: {fix}" if fix else ""))


COMMANDS = (reproduce, demo, doctor)
