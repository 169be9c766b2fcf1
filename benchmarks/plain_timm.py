"""The recogniser that a user would script: PyAV, a timm backbone, and logistic regression.

python -m benchmarks.plain_timm fit|predict MODEL FOLDER. Its weights are random, which takes as
long as published ones. It looks at as many frames as `vtl fit` does, and at no motion.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import av
import numpy as np
import timm
import torch

command, name, folder = sys.argv[1:]
net = timm.create_model(name, img_size=224, num_classes=0).eval()


@torch.inference_mode()
def features(path: Path) -> Any:
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        frames = [
            frame.to_ndarray(width=224, height=224, format="rgb24")
            for index, frame in enumerate(container.decode(video=0))
            if index % 60 == 30
        ]
    return net(torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2) / 127.5 - 1).mean(0).numpy()


if command == "fit":
    from sklearn.linear_model import LogisticRegression

    train, test = (sorted(Path(folder, split).rglob("*.mp4")) for split in ("train", "test"))
    model = LogisticRegression().fit([*map(features, train)], [x.parent.name for x in train])
    print(model.score([*map(features, test)], [x.parent.name for x in test]))
    Path(f"{name}.pickle").write_bytes(pickle.dumps(model))
else:
    model = pickle.loads(Path(f"{name}.pickle").read_bytes())
    print(model.predict_proba([features(path) for path in Path(folder).rglob("*.mp4")]))
