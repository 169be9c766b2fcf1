"""Whether our runs agree with what the paper concludes."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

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


def verdicts(results: dict[str, Result]) -> list[Verdict]:
    """Runs as published decide, if there are any. Others can agree, but reproduce nothing."""
    ran = {x: result for name, result in results.items() if (x := try_parse(name))}
    faithful = {
        x: result for x, result in ran.items() if x in paper.EXPERIMENTS and not result.deviations
    }
    found = []
    for claim, baseline in _CLAIMS.items():
        as_published = _gains(faithful, baseline)
        gains = as_published or _gains(ran, baseline)
        if not gains:
            found.append(Verdict(claim, "not run", ""))
            continue
        mean, wins = statistics.fmean(gains), sum(gain > 0 for gain in gains)
        agrees = (
            mean <= _NO_GAIN if claim.endswith("nothing") else mean > 0 and 2 * wins >= len(gains)
        )
        verdict = ("agrees" if agrees else "disagrees") + (
            "" if as_published else ", but not on the paper's set-up"
        )
        found.append(
            Verdict(
                claim, verdict, f"higher in {wins} of {len(gains)} pairs, by {mean:+.3f} on average"
            )
        )
    return found


def _gains(
    results: dict[Experiment, Result], baseline: Callable[[Experiment], Experiment | None]
) -> list[float]:
    pairs = (
        (result, results.get(other)) for x, result in results.items() if (other := baseline(x))
    )
    return [
        (ours.mean(ours.headline) or 0) - (other.mean(ours.headline) or 0)
        for ours, other in pairs
        if other
    ]
