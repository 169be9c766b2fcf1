"""The solver of a recipe."""

import math

from vtl import workspace
from vtl.zoo.nets import TEST_BATCH
from vtl.zoo.recipe import Recipe

SEED = 1


def solver_text(recipe: Recipe, has_python_layers: bool = False) -> str:
    """Write the solver, headed by the commands that run it in stock Caffe."""
    name, start, plan = recipe.name, recipe.starting_weights, recipe.schedule
    data_size, batch = recipe.data_size, recipe.batch
    files, prefix = workspace.prototxt(name), workspace.snapshot_prefix(name)
    train = f"caffe train -solver {files.solver}" + (f" -weights {start}" if start else "")
    if has_python_layers:
        train = f"export PYTHONPATH={files.path}\n#   {train}"
    testing = f"""\
# The TEST net only shows progress; `vtl eval` scores every test record.
test_iter: {min(100, math.ceil(data_size.test_records / min(batch, TEST_BATCH)))}
test_interval: {plan.test_interval}
test_initialization: false
"""
    method = "" if plan.method == "SGD" else f'type: "{plan.method}"\n'
    epochs = plan.iterations * batch / data_size.train_records
    drops = "".join(f"stepvalue: {step}\n" for step in plan.drops)
    clipping = f"""\
# Without this limit, a few large steps can kill most channels of a convolution.
clip_gradients: {plan.clip:g}
"""
    return f"""\
# Run it with `tools/train.sh {name}`, or with stock Caffe from the workspace:
#   mkdir -p {prefix.parent}
#   {train}
# On a GPU, add: -gpu 0
net: "{files.train_val}"

# {round(epochs, 2):g} epochs of {data_size.train_records:,} records, {batch} at a time.
max_iter: {plan.iterations}
{method}base_lr: {plan.rate:g}
momentum: 0.9
weight_decay: {plan.decay:g}
{clipping if plan.clip else ""}lr_policy: "multistep"
gamma: 0.1
{drops}random_seed: {SEED}

{testing if plan.test_interval else ""}display: {max(1, min(20, plan.iterations // 10))}

snapshot: {plan.snapshot}
snapshot_prefix: "{prefix}"
"""
