"""The paper's comparison in miniature, on generated data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vtl.console import say
from vtl.data_prep import synthetic
from vtl.data_prep.build import prepare
from vtl.data_prep.items import Settings, Source
from vtl.engines.choice import Choice
from vtl.training import plan
from vtl.training.spec import Request, load_job
from vtl.training.train import carry_out
from vtl.zoo import generate
from vtl.zoo.experiment import parse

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


def demo(choice: Choice) -> Iterator[tuple[str, dict[str, Any]]]:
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
        texts = generate.render(parse(name), generate.Options(epochs, _BATCH))
        generate.write_files({path: x for path, x in texts.items() if not generate.is_edited(path)})
        say(f"Running {name}: {description}")
        for step in plan.make_plan(load_job(name, Request()), choice.engine):
            metrics = carry_out(step, choice)
        yield description, metrics or {}
