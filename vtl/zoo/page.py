"""`models/README.md`: every experiment with its size, the paper's figure and its files."""

from vtl import workspace
from vtl.zoo import paper
from vtl.zoo.nets import train_val
from vtl.zoo.recipe import Length, recipe_for

_INTRODUCTION = """\
# Model zoo

The paper's 66 experiments. `vtl generate` writes this page. The figures are the paper's, not
ours: `vtl diff` sets yours beside them. No weights are shipped; `tools/train.sh NAME` puts them
in `models/NAME/`.

| Experiment | Net | Size | Parameters | The paper's figure | Files |
|---|---|---|---|---|---|
"""


def zoo_page() -> str:
    """The page, as Markdown."""
    rows = []
    for experiment in paper.EXPERIMENTS:
        net = train_val(recipe_for(experiment, Length()))
        figure = paper.headline(experiment)
        result = (
            f"{figure.metric} {figure.value} (Table {figure.table})" if figure else "none given"
        )
        files = workspace.prototxt(experiment.name)
        links = [f"[{x.stem}](../{x})" for x in files.files]
        size = f"{net.parameters / 1e6:.1f}M"
        cells = [f"`{experiment.name}`", experiment.net, experiment.size, size, result]
        rows.append(f"| {' | '.join(map(str, cells))} | {' '.join(links)} |\n")
    return _INTRODUCTION + "".join(rows)
