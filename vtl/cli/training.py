"""`vtl generate` and `vtl train`."""

from typing import Any

import click

from vtl import workspace
from vtl.cli import options
from vtl.cli.printing import print_result
from vtl.console import say


@click.command()
@click.argument("experiments", nargs=-1)
@options.epochs
@options.batch
@options.force
def generate(
    experiments: tuple[str, ...], epochs: float | None, batch: int | None, force: bool
) -> None:
    """Write prototxt for EXPERIMENTS, or for the paper's 66 and the zoo page.

    The 66 are sized for the paper's data; with --epochs or --batch, for the data prepared here.
    """
    from vtl.files import write_text
    from vtl.zoo import generate, page, paper
    from vtl.zoo.experiment import parse
    from vtl.zoo.recipe import Length

    chosen = [parse(name) for name in experiments] or paper.EXPERIMENTS
    for experiment in chosen:
        generate.generate(experiment, Length(epochs, batch), force)
    if not experiments:
        write_text(workspace.MODELS / "README.md", page.zoo_page())
    generate.refuse_to_overwrite([experiment.name for experiment in chosen])
    one, root = workspace.prototxt(chosen[0].name).path, workspace.PROTOTXT
    click.echo(f"Wrote {len(chosen)} experiments in {root}/" if chosen[1:] else f"Wrote {one}/")


@click.command()
@click.argument("experiment")
@options.engine
@options.device
@click.option(
    "--weights",
    multiple=True,
    metavar="FILE",
    help="Start from this model, with no pre-training. Several are applied in turn.",
)
@click.option(
    "--snapshot", type=options.PATH, help="Go on from this .solverstate, whoever wrote it."
)
@click.option(
    "--reinit", multiple=True, metavar="LAYER", help="Start this layer afresh. May be repeated."
)
@options.precision
@click.option("--seed", type=options.SEED, help="Repeat it, pre-training too, in seeds/N/.")
@click.option(
    "--compile/--no-compile", default=None, help="By default, long runs on a GPU are compiled."
)
@click.option("--restart", is_flag=True, help="Train anew. The old run is kept.")
@options.yes
def train(experiment: str, engine: str | None, device: str | None, yes: bool, **asked: Any) -> None:
    """Train and evaluate EXPERIMENT (or a solver file), making whatever it needs first.

    Ctrl-C leaves a snapshot, and the same command resumes from it.
    """
    from vtl.engines.choice import choose
    from vtl.engines.torch.launch import is_one_of_several
    from vtl.paper.experiments import train_and_evaluate
    from vtl.training import frozen_features, plan
    from vtl.training.loading import load_spec, weights_list
    from vtl.training.spec import RunOptions

    if is_one_of_several():
        from vtl.engines.torch.engine import join_group

        if not join_group(use_gpu=device != "cpu"):
            return
    asked["reinit"] = tuple(name for names in asked["reinit"] for name in names.split(","))
    asked["weights"] = weights_list(asked["weights"])
    options.at_most_one(weights=bool(asked["weights"]), snapshot=bool(asked["snapshot"]))
    spec = load_spec(experiment, RunOptions(**asked))
    wishes = {
        "--compile": spec.options.compile,
        "torchrun": is_one_of_several(),
        "computing frozen features once": not engine and frozen_features.may_cache_features(spec),
    }
    solver = spec.solver.message
    device = device or ("cpu" if solver.solver_mode == solver.CPU else None)
    needs_torch = next((wish for wish, made in wishes.items() if made), None)
    choice = choose(engine, device, needs_torch, spec.options.precision)
    say(str(choice))
    steps = plan.make_plan(spec, choice.engine)
    say("\n  ".join(["Plan:", *plan.describe(steps, choice.engine)]))
    if len(steps) > 1:
        options.confirm("Pre-train now?", yes)
    for step in steps:
        if metrics := train_and_evaluate(step, choice):
            print_result(metrics)
        else:
            reason = step.summary and step.summary.scoring.cannot_score
            reason = (
                reason or "its TEST phase reads no labelled classes from an LMDB, a list or HDF5"
            )
            click.echo(f"Trained {step.spec.folder.weights}. It was not evaluated: {reason}")


COMMANDS = (generate, train)
