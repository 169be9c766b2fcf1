import numpy as np

from vtl.inference.evaluate import classification_metrics


def test_top_1_and_top_5_count_the_true_classs_rank():
    scores, truth = np.tile(np.arange(8, 0, -1) / 36, (8, 1)), np.eye(8, dtype=bool)
    metrics = classification_metrics(list("abcdefgh"), truth, scores)
    assert (metrics["top1"], metrics["top5"], metrics["images"]) == (1 / 8, 5 / 8, 8)
