"""A user's own small net and solver, on the prepared `clips`."""

import json
from pathlib import Path

TORCH = ("--engine", "torch", "--device", "cpu")
LOSS = 'layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }'


def data(phase, transform="scale: 0.004 mean_value: 100", batch=9):
    return f"""layer {{ name: "data" type: "Data" top: "data" top: "label" include {{ phase: {phase} }}
      transform_param {{ {transform} }}
      data_param {{ source: "data/clips_32/{phase.lower()}_lmdb" batch_size: {batch} backend: LMDB }} }}"""


def dense(name, bottom="data", units=4, extra=""):
    return f"""layer {{ name: "{name}" type: "InnerProduct" bottom: "{bottom}" top: "{name}" {extra}
      inner_product_param {{ num_output: {units} weight_filler {{ type: "gaussian" std: 0.001 }} }} }}"""


def write(*layers, solver="", name="own", fed=True):
    """Write `NAME.prototxt` and its solver, and return the solver's path."""
    body = layers or (dense("fc"), LOSS)
    Path(f"{name}.prototxt").write_text(
        "\n".join([*([data("TRAIN"), data("TEST")] if fed else []), *body])
    )
    Path(f"{name}_solver.prototxt").write_text(
        f'net: "{name}.prototxt"\nmax_iter: 20\nbase_lr: 0.001\nmomentum: 0.9\n'
        f'lr_policy: "fixed"\ndisplay: 5\nrandom_seed: 1\n{solver}\n'
    )
    return f"{name}_solver.prototxt"


def predicted(vtl, *videos, model="own"):
    """Each video's scores, in the order blue, green, red."""
    found = json.loads(vtl("predict", model, *videos, "--json").out)
    return [[x["scores"][name] for name in sorted(x["scores"])] for x in found]
