"""Whether our runs agree with what the paper concludes."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from vtl.formats.text import read_prototxt, written_by
from vtl.paper import evidence
from vtl.training.results import Result
from vtl.zoo import paper
from vtl.zoo.experiment import Experiment, try_parse

HEADINGS = ("claim", "verdict", "evidence")
_SHALLOWER = {"3conv": "2conv", "4conv": "3conv", "5conv": "4conv"}
_WORDS = {True: "agrees", False: "disagrees", None: "can't tell"}

_Pair = tuple[Result, Result]


class Verdict(NamedTuple):
    """What our runs say of one of the paper's claims."""

    claim: str
    verdict: str
    evidence: str


def _headline(result: Result) -> list[float]:
    return result.values(result.headline)


def _overfitting(result: Result) -> list[float]:
    """By how much each seed's test loss exceeds its training loss."""
    losses = zip(result.values("test_loss"), result.values("train_loss"), strict=False)
    return [test - train for test, train in losses]


class _Claim(NamedTuple):
    """That the first of each pair of experiments measures higher, or else nearly the same."""

    text: str
    pair: Callable[[Experiment], tuple[Experiment, Experiment] | None]
    """The pair to which an experiment gives rise, if any."""
    measure: Callable[[Result], list[float]] = _headline
    nearly_within: float | None = None


def _deeper_and_shallower(x: Experiment) -> tuple[Experiment, Experiment] | None:
    if x.init:
        return (x, replace(x, net="2conv")) if x.net == "5conv" else None
    counts = x.net in _SHALLOWER and x.size == 256 and not x.dataset.startswith("yahoo")
    return (x, replace(x, net=_SHALLOWER[x.net])) if counts else None


def _three_layers_against(x: Experiment, *nets: str) -> tuple[Experiment, Experiment] | None:
    is_in_table_2 = x.net in nets and x == Experiment("yahoo", x.net)
    return (replace(x, net="3conv"), x) if is_in_table_2 else None


def _full_and_small(x: Experiment) -> tuple[Experiment, Experiment] | None:
    return None if x.init or x.plus else (x, replace(x, dataset=paper.small_set_of(x.dataset)))


def _small_and_full(x: Experiment) -> tuple[Experiment, Experiment] | None:
    return pair[::-1] if (pair := _full_and_small(x)) else None


def _ilsvrc_and_yahoo(x: Experiment, net: str) -> tuple[Experiment, Experiment] | None:
    if (x.net, x.init) != (net, "ilsvrc") or x.plus not in (None, "ilsvrc"):
        return None
    return x, replace(x, init="yahoo", plus="yahoo" if x.plus else None)


_CLAIMS = (
    _Claim(
        "pre-training helps",
        lambda x: None if x.from_scratch else (x, replace(x, init="random", policy="all")),
    ),
    _Claim("fc beats all", lambda x: (x, replace(x, policy="all")) if x.policy == "fc" else None),
    _Claim("mixing helps", lambda x: (x, replace(x, plus=None)) if x.plus else None),
    _Claim("resolution matters", lambda x: (x, replace(x, size=x.size // 2))),
    _Claim("depth matters", _deeper_and_shallower),
    _Claim("on Yahoo!-Flickr, 3conv beats 2conv", lambda x: _three_layers_against(x, "2conv")),
    _Claim(
        "on Yahoo!-Flickr, more depth than 3conv hurts",
        lambda x: _three_layers_against(x, "4conv", "5conv"),
    ),
    _Claim("a small training set overfits more", _small_and_full, _overfitting),
    _Claim("a large training set scores higher", _full_and_small),
    _Claim(
        "for 5conv, ILSVRC2012 is a better start than Yahoo!-Flickr",
        lambda x: _ilsvrc_and_yahoo(x, "5conv"),
    ),
    _Claim(
        "for 2conv, the two starts are nearly the same",
        lambda x: _ilsvrc_and_yahoo(x, "2conv"),
        nearly_within=0.04,  # in Table IV, they differ by 0.003 on CCV and 0.036 on MED11
    ),
    _Claim(
        "4 fps adds nothing",
        lambda x: (x, replace(x, dataset="ccv")) if x.dataset == "ccv4fps" else None,
        nearly_within=0.01,
    ),
)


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


def _gains(claim: _Claim, pair: _Pair) -> evidence.Gains:
    """Empty where seeds share a pre-training, as they are then no repeats."""
    if any(result.shares_pretraining for result in pair):
        return {}
    ours, other = (dict(zip(x.seed_numbers, claim.measure(x), strict=True)) for x in pair)
    return {seed: ours[seed] - other[seed] for seed in ours if seed in other}


def _judged(claim: _Claim, pairs: list[_Pair]) -> tuple[bool | None, str]:
    """Whether the claim holds, if that can be told, and the evidence in words."""
    repeats = evidence.repeated([_gains(claim, pair) for pair in pairs])
    means = ([statistics.fmean(claim.measure(x)) for x in pair] for pair in pairs)
    found = evidence.estimate(repeats or [{0: ours - other} for ours, other in means])
    what = "the gap from train to test loss is " if claim.measure is _overfitting else ""
    words = f"{what}higher in {found.wins} of {found.pairs} pairs, by {found.gain:+.3f} on average"
    if found.interval:
        low, high = found.interval
        words += f" ({evidence.CONFIDENCE:.0%} interval {low:+.3f} to {high:+.3f}"
        words += f", over {found.seeds} seeds)"
        if fewer := len(pairs) - found.pairs:
            words += f"; {fewer} more left out, as they lack independent seeds"
    elif any(result.shares_pretraining for pair in pairs for result in pair):
        words += "; seeds that share a pre-training show too little spread: run --seeds again"
    else:
        words += "; one seed shows no spread: run --seeds 3"
    if claim.nearly_within is None:
        return found.says_higher(), words
    words += f"; nearly the same is within {claim.nearly_within:g}"
    return found.says_within(claim.nearly_within), words


def _verdict(claim: _Claim, pairs: list[_Pair]) -> Verdict:
    obstacles = [_obstacle(*pair) for pair in pairs]
    comparable = [pair for pair, obstacle in zip(pairs, obstacles, strict=True) if not obstacle]
    passed_over = ", ".join(dict.fromkeys(filter(None, obstacles)))
    if not comparable:
        return Verdict(claim.text, "not comparable" if pairs else "not run", passed_over)
    published = [
        pair
        for pair in comparable
        if _are_the_papers(*pair) and not any(x.deviations for x in pair)
    ]
    holds, words = _judged(claim, published or comparable)
    verdict = _WORDS[holds]
    if not published:
        verdict += ", and" if holds is None else ", but"
        verdict += " not on the paper's set-up"
    if passed_over:
        words += f"; {len(pairs) - len(comparable)} more left out, as {passed_over}"
    return Verdict(claim.text, verdict, words)


def verdicts(results: dict[str, Result]) -> list[Verdict]:
    """Runs as published decide, if there are any. Others can agree, but reproduce nothing."""
    ran = {x: result for name, result in results.items() if (x := try_parse(name))}
    found = []
    for claim in _CLAIMS:
        measured = {
            x for x, result in ran.items() if len(claim.measure(result)) == len(result.seeds)
        }
        pairs = [pair for x in ran if (pair := claim.pair(x)) and measured.issuperset(pair)]
        found.append(_verdict(claim, [(ran[ours], ran[other]) for ours, other in pairs]))
    return found
