"""Verdicts on made-up metrics, whose answers are known."""

import random
from collections import defaultdict

import pytest
from scipy import stats

from vtl.paper import claims, evidence
from vtl.training.results import Result
from vtl.zoo import paper

SCRATCH, TRANSFER = "ccv_2conv_random_all", "ccv_2conv_ilsvrc_all"


@pytest.fixture(autouse=True)
def _all_comparable(monkeypatch):
    monkeypatch.setattr(claims, "_obstacle", lambda *_: None)


def judged(figures, shared=False):
    """From each run's metrics or MAP by seed, in which None is a seed that it lacks."""
    results = {}
    for name, values in figures.items():
        seeds = {n: x if isinstance(x, dict) else {"map": x} for n, x in enumerate(values) if x}
        is_shared = shared and "random" not in name
        results[name] = Result(
            name, None, None, [*seeds.values()], [], False, [], [*seeds], is_shared
        )
    return {x.claim: x for x in claims.verdicts(results)}


def papers_figures(sign):
    """Three seeds of each of the paper's own figures, or of their mirror image."""
    figures, noise = defaultdict(dict), random.Random(0)
    for x in paper.FIGURES:
        if x.epoch in (None, paper.EPOCHS):
            figures[x.experiment.name][x.metric] = sign * (x.value or 0.445)
    return {
        name: [{k: x + noise.gauss(0, 0.001) for k, x in metrics.items()} for _ in range(3)]
        for name, metrics in figures.items()
    }


def test_the_papers_own_figures_agree_with_every_claim_and_their_opposites_do_not():
    assert [x.verdict for x in judged(papers_figures(1)).values()] == ["agrees"] * 12
    mirrored = [x.verdict for x in judged(papers_figures(-1)).values()]
    assert mirrored == ["disagrees"] * 10 + ["agrees"] * 2  # nearly the same either way round


@pytest.mark.parametrize(
    ("transfer", "verdict"),
    [
        ([0.45, 0.46, 0.44], "agrees"),
        ([0.35, 0.36, 0.34], "disagrees"),
        ([0.55, 0.36, 0.44], "can't tell"),
        ([0.4, 0.4, 0.4], "can't tell"),
        ([0.9], "can't tell"),
        ([None, 0.45, 0.451], "agrees"),
    ],
)
def test_a_gain_must_exceed_the_spread(transfer, verdict):
    assert judged({SCRATCH: [0.4] * 3, TRANSFER: transfer})["pre-training helps"].verdict == verdict


@pytest.mark.parametrize(
    ("at_4_fps", "verdict"),
    [
        ([0.401, 0.399, 0.402], "agrees"),
        ([0.45, 0.35, 0.4], "can't tell"),
        ([0.4], "can't tell"),
        ([0.45, 0.451, 0.452], "disagrees"),
        ([0.35, 0.351, 0.352], "disagrees"),
    ],
)
def test_nearly_the_same_needs_a_narrow_spread(at_4_fps, verdict):
    figures = {SCRATCH: [0.4] * 3, "ccv4fps_2conv_random_all": at_4_fps}
    assert judged(figures)["4 fps adds nothing"].verdict == verdict


def test_seeds_of_one_pretraining_settle_nothing():
    found = judged({SCRATCH: [0.4] * 3, TRANSFER: [0.5] * 3}, shared=True)["pre-training helps"]
    assert found.verdict == "can't tell" and "share a pre-training" in found.evidence


def test_one_large_gain_does_not_outweigh_losses():
    figures = {}
    for run, transfer in (("ccv_2conv", 0.7), ("ccv_5conv", 0.39), ("med11_2conv", 0.39)):
        figures |= {f"{run}_random_all": [0.4] * 2, f"{run}_ilsvrc_all": [transfer] * 2}
    found = judged(figures)["pre-training helps"]
    assert found.verdict == "can't tell" and "in 1 of 3 pairs, by +0.093" in found.evidence


def test_the_interval_is_students():
    gains = [0.05, 0.02, 0.07, 0.04]
    expected = stats.ttest_1samp(gains, 0).confidence_interval()
    assert evidence.estimate([dict(enumerate(gains))]).interval == pytest.approx(expected, abs=5e-4)


def test_luck_that_pairs_share_is_seldom_taken_for_a_gain():
    noise, told = random.Random(0), 0
    for _ in range(400):
        luck = [noise.gauss(0, 0.05) for _ in range(3)]  # that of each seed's pre-training
        pairs = [{n: x + noise.gauss(0, 0.005) for n, x in enumerate(luck)} for _ in range(8)]
        told += evidence.estimate(pairs).says_higher() is not None
    assert 8 <= told <= 32
