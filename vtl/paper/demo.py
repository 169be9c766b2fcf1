"""The paper's comparison in miniature, on generated data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vtl.console import say
from vtl.data_prep import synthetic
from vtl.data_prep.build import prepare
from vtl.data_prep.items import Settings, Source
from vtl.engines.choice import EngineChoice
from vtl.paper.experiments import train_and_evaluate
from vtl.training import plan
from vtl.training.loading import load_spec
from vtl.training.spec import RunOptions
from vtl.zoo import generate
from vtl.zoo.experiment import parse
from vtl.zoo.recipe import Length

_SIZE, _BATCH = 32, 32
_RUNS = {
    "pre-training on images": ("generated-images_2conv_32", 4),
    "videos alone, from scratch": ("generated-videos_2conv_random_all_32", 20),
    "transfer, convolutions frozen": ("generated-videos_2conv_generated-images_fc_32", 20),
    "transfer, with images mixed in": (
        "generated-videos_2conv_generated-images_fc_plus_generated-images_32",
        20,
    ),
}


def demo(choice: EngineChoice) -> Iterator[tuple[str, dict[str, Any]]]:
    """Runs in the current folder, and yields each run's description and metrics."""
    images, videos, finished = (Path("generated", x) for x in ("images", "videos", ".finished"))
    if not finished.exists():
        say("Generating 1,500 images and 68 clips of patterns")
        synthetic.write_images(images, {"train": 230, "test": 20})
        synthetic.write_videos(videos, {"train": 2, "test": 15})
        finished.touch()
    prepare("generated-images", Source(images, "images"), Settings(_SIZE))
    prepare("generated-videos", Source(videos, "videos"), Settings(_SIZE))
    for description, (name, epochs) in _RUNS.items():
        generate.generate(parse(name), Length(epochs, _BATCH))
        say(f"Running {name}: {description}")
        for step in plan.make_plan(load_spec(name, RunOptions()), choice.engine):
            metrics = train_and_evaluate(step, choice)
        yield description, metrics or {}
