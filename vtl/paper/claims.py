"""Whether our runs agree with what the paper concludes."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from vtl.formats.text import read_prototxt, written_by
from vtl.training.results import Result
from vtl.zoo import paper
from vtl.zoo.experiment import Experiment, try_parse

HEADINGS = ("claim", "verdict", "evidence")
_NO_GAIN = 0.01
_SHALLOWER = {"3conv": "2conv", "4conv": "3conv", "5conv": "4conv"}


class Verdict(NamedTuple):
    """What our runs say of one of the paper's claims."""

    claim: str
    verdict: str
    evidence: str


def _shallower(x: Experiment) -> Experiment | None:
    if x.init:
        return replace(x, net="2conv") if x.net == "5conv" else None
    # On Yahoo!-Flickr, the paper finds that depth does not help.
    counts = x.net in _SHALLOWER and x.size == 256 and not x.dataset.startswith("yahoo")
    return replace(x, net=_SHALLOWER[x.net]) if counts else None


# Each claim gives, for an experiment, the one that it is held to beat.
_CLAIMS: dict[str, Callable[[Experiment], Experiment | None]] = {
    "pre-training helps": lambda x: (
        None if x.from_scratch else replace(x, init="random", policy="all")
    ),
    "fc beats all": lambda x: replace(x, policy="all") if x.policy == "fc" else None,
    "mixing helps": lambda x: replace(x, plus=None) if x.plus else None,
    "resolution matters": lambda x: replace(x, size=x.size // 2),
    "depth matters": _shallower,
    "4 fps adds nothing": lambda x: replace(x, dataset="ccv") if x.dataset == "ccv4fps" else None,
}


def _obstacle(ours: Result, other: Result) -> str | None:
    """Why two runs cannot be set against each other: they differ in more than their names say."""
    from vtl.training.changes import learning_settings  # it loads protobuf, which is slow

    if ours.is_stale or other.is_stale:
        return "a run is out of date"
    a, b = ours.run, other.run
    tests = [(x.seeds[0]["positives"], x.tested_on) for x in (ours, other)]
    is_same_dataset = a.test_data == b.test_data
    if tests[0] != tests[1] or (
        is_same_dataset and ours.seeds[0]["inputs"][0] != other.seeds[0]["inputs"][0]
    ):
        return "the test sets differ"
    one_iteration = max(a.epochs / a.iterations, b.epochs / b.iterations)
    is_same_length = a.iterations == b.iterations or abs(a.epochs - b.epochs) <= one_iteration
    if not is_same_length and (
        ours.deviations or other.deviations or not _are_the_papers(ours, other)
    ):
        return "the schedules differ"
    edited = {written_by(read_prototxt(x.folder.train_val)) is None for x in (ours, other)}
    settings = {
        (*learning_settings(x.folder), x.run.inputs["precision"], *x.run.inputs["reinit"])
        for x in (ours, other)
    }
    return "the settings differ" if len(edited) > 1 or len(settings) > 1 else None


def _are_the_papers(*results: Result) -> bool:
    """Their solvers are sized for the paper's counts of frames, which are only rough."""
    return all(try_parse(result.name) in paper.EXPERIMENTS for result in results)


def _verdict(claim: str, pairs: list[tuple[Result, Result]]) -> Verdict:
    obstacles = [_obstacle(*pair) for pair in pairs]
    comparable = [pair for pair, obstacle in zip(pairs, obstacles, strict=True) if not obstacle]
    passed_over = ", ".join(dict.fromkeys(filter(None, obstacles)))
    if not comparable:
        return Verdict(claim, "not comparable" if pairs else "not run", passed_over)
    published = [
        pair
        for pair in comparable
        if _are_the_papers(*pair) and not any(x.deviations for x in pair)
    ]
    gains = [
        round((ours.mean(ours.headline) or 0) - (other.mean(ours.headline) or 0), 3)
        for ours, other in published or comparable
    ]
    mean, wins = round(statistics.fmean(gains), 3), len([gain for gain in gains if gain > 0])
    if claim.endswith("nothing"):
        verdict = "agrees" if mean <= _NO_GAIN else "disagrees"
    elif mean == 0:
        verdict = "no difference"
    else:
        verdict = "agrees" if mean > 0 and 2 * wins >= len(gains) else "disagrees"
    if not published:
        verdict += ", but not on the paper's set-up"
    evidence = f"higher in {wins} of {len(gains)} pairs, by {mean:+.3f} on average"
    if passed_over:
        evidence += f"; {len(pairs) - len(comparable)} more left out, as {passed_over}"
    return Verdict(claim, verdict, evidence)


def verdicts(results: dict[str, Result]) -> list[Verdict]:
    """Runs as published decide, if there are any. Others can agree, but reproduce nothing."""
    ran = {x: result for name, result in results.items() if (x := try_parse(name))}
    found = []
    for claim, baseline in _CLAIMS.items():
        rivals = {x: other for x in ran if (other := baseline(x)) and other in ran}
        found.append(_verdict(claim, [(ran[x], ran[other]) for x, other in rivals.items()]))
    return found
