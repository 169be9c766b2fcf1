"""Which experiments `vtl reproduce` runs, and what they will cost."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from vtl import workspace
from vtl.console import say
from vtl.data_prep import subset
from vtl.data_prep.checks import record_bytes
from vtl.engines.interface import Engine
from vtl.errors import VtlError
from vtl.training.plan import estimated_seconds
from vtl.zoo import nets, paper
from vtl.zoo.data_size import data_size_of, datasets_of
from vtl.zoo.experiment import Experiment, parse, try_parse
from vtl.zoo.recipe import Length, recipe_for

_TABLES = {"table1": "I", "table2": "II", "table3": "III", "table4": "IV", "fps": "VI-C"}
_COPIES_KEPT = 3  # the weights, and the last snapshot with its momentum

SmallSets = Mapping[Experiment, Experiment]
"""From an experiment on a small set to the same on the whole dataset."""
_NONE: SmallSets = {}


class Substitutes(NamedTuple):
    """Datasets and a size to run the paper's grid on, in place of its own."""

    videos: str | None = None
    images: str | None = None
    size: int | None = None

    def applied(self, experiment: Experiment) -> Experiment:
        """The same experiment on the substitutes."""

        def swap(name: str) -> str:
            if name not in paper.DATASETS:
                return name
            if name == paper.small_set_of("yahoo") and self.images:
                return paper.small_set_of(self.images)
            return (self.videos if paper.DATASETS[name].kind == "videos" else self.images) or name

        init, plus = (swap(x) if x else None for x in (experiment.init, experiment.plus))
        dataset, size = swap(experiment.dataset), self.size or experiment.size
        return replace(experiment, dataset=dataset, init=init, plus=plus, size=size)


def experiments(targets: Sequence[str], substitutes: Substitutes) -> list[Experiment]:
    """With the image models that they start from, each before its first use."""
    for name in filter(None, substitutes[:2]):
        workspace.check_dataset_name(name)
    named: list[Experiment] = []
    for target in targets or ["table4" if substitutes.videos else "all"]:
        if target == "all":
            named += paper.EXPERIMENTS
        elif table := _TABLES.get(target.lower()):
            named += [figure.experiment for figure in paper.FIGURES if figure.table == table]
            if table == "VI-C":
                named.append(Experiment("ccv", "2conv", "random"))
        elif "_" not in target:
            raise VtlError(
                f"'{target}' is no target; give {', '.join(_TABLES)}, all or experiments"
            )
        else:
            named.append(parse(target))
    wanted = list(dict.fromkeys(map(substitutes.applied, named)))
    if unfit := sorted({f"{x.net} at {x.size}" for x in wanted if not try_parse(x.name)}):
        say(f"Left out, as the paper defines no such net: {', '.join(unfit)}")
    possible = [x for x in wanted if try_parse(x.name)]
    if not possible:
        raise VtlError("no experiment is left to run")
    return list(dict.fromkeys(x for each in possible for x in (each.source, each) if x))


def small_sets_to_draw(chosen: Sequence[Experiment], images: str | None) -> SmallSets:
    """Table III's experiments whose small set must first be drawn from the substitute `images`."""
    if images is None or (small := paper.small_set_of(images)) in paper.DATASETS:
        return {}
    return {
        x: replace(x, dataset=images)
        for x in chosen
        if x.dataset == small and not subset.is_current(images, small, x.size, paper.SMALL_SHARE)
    }


def cost(
    experiment: Experiment, length: Length, engine: Engine, undrawn: SmallSets = _NONE
) -> tuple[float, float]:
    """Rough seconds, and bytes of models."""
    if whole := undrawn.get(experiment):
        seconds, disk = cost(whole, length, engine)
        return seconds * paper.SMALL_SHARE, disk
    recipe = recipe_for(experiment, length)
    net, records = nets.train_val(recipe), recipe.batch * recipe.schedule.iterations
    work = net.multiplications * (0.45 if experiment.policy == "fc" else 1)
    return estimated_seconds(engine, work, records), 4.0 * _COPIES_KEPT * net.parameters


def databases_to_build(
    chosen: Sequence[Experiment], undrawn: SmallSets = _NONE
) -> dict[workspace.DatasetFolder, float]:
    """The raw size of each database that is not there yet."""
    sizes = {}
    for experiment in chosen:
        if whole := undrawn.get(experiment):
            drawn = data_size_of(whole, as_published=False).train_records * paper.SMALL_SHARE
            sizes[experiment.train_data] = drawn * record_bytes(experiment.size, jpeg=False)
            continue
        plain = [Experiment(x, experiment.net, size=size) for x, size in datasets_of(experiment)]
        for user in (*plain, experiment):
            if not user.train_data.manifest.exists():
                data_size = data_size_of(user, as_published=False)
                records = data_size.train_records + (0 if user.plus else data_size.test_records)
                sizes[user.train_data] = records * record_bytes(user.size, jpeg=False)
    return sizes
