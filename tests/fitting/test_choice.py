"""What `vtl fit` chooses and expects, from made-up features whose right answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax

from vtl.data_prep.unmarked import gaps
from vtl.eval.intervals import map_interval, wilson_interval
from vtl.eval.metrics import mean_average_precision
from vtl.eval.recordings import find_recordings
from vtl.eval.vectors import normalised, unit_length
from vtl.fitting import decisions
from vtl.fitting.choice import BOTH, choose
from vtl.fitting.describing import most_spread
from vtl.fitting.examples import Examples, group_folds
from vtl.inference.class_names import phrase_of

WIDTH = 96
LOOKS, MOVES = np.random.default_rng(0).normal(size=(2, 4, WIDTH))


def made(seed, recordings, looks=0.3, moves=0.3, clips=1, truth=None):
    """`recordings` gives their number for each class. Their clips differ far less than they do."""
    rng = np.random.default_rng(seed)
    if truth is None:
        truth = np.eye(len(recordings), dtype=bool).repeat(recordings, axis=0)

    def features(signal):
        own = truth @ signal[: truth.shape[1]] + rng.normal(size=(len(truth), WIDTH))
        return own.repeat(clips, axis=0) + rng.normal(0, 0.2, (len(truth) * clips, WIDTH))

    appearance = normalised(features(looks * LOOKS) + 2 * np.cos(np.arange(WIDTH)))
    motion = np.column_stack([np.ones(len(appearance)), features(moves * MOVES)])
    numbers, rows = np.arange(len(truth)).repeat(clips), np.arange(len(appearance))
    return Examples(truth.repeat(clips, axis=0), numbers, rows, appearance, motion, motion)


def scored(choice, new):
    logits = choice.appearance(new.appearance)
    logits += 0 if choice.motion is None else new.motion @ choice.motion.T
    return expit(logits) if choice.thresholds else softmax(logits, axis=1)


def map_of(choice, new):
    return mean_average_precision(new.truth, scored(choice, new))


@pytest.mark.parametrize(("looks", "moves"), [(0.3, 0), (0, 0.3), (0.22, 0.22)])
def test_it_goes_by_whatever_tells_the_classes_apart(looks, moves):
    choice, new = choose(made(1, [40] * 3, looks, moves)), made(2, [300] * 3, looks, moves)
    assert map_of(choice, new) > 0.75
    assert choice.estimate.map == pytest.approx(map_of(choice, new), abs=0.1)
    assert choice.estimate.low < map_of(choice, new) < choice.estimate.high
    if looks and moves:
        assert choice.name == BOTH
        assert choice.maps[BOTH] > max(choice.maps["appearance"], choice.maps["motion"]) + 0.03
    else:
        assert choice.maps["motion" if looks else "appearance"] < 0.5


@pytest.fixture
def however_wide(monkeypatch):
    """An estimate near chance has so wide an interval that it would be withheld."""
    monkeypatch.setattr("vtl.fitting.choice._WIDEST_INTERVAL", 1)


def test_clips_of_one_recording_do_not_flatter_the_estimate(however_wide):
    examples = made(1, [8] * 3, looks=0, moves=0, clips=6)
    by_file = replace(examples, recordings=examples.owners)
    assert choose(by_file).estimate.map > 0.95
    colours, labels, nameless = np.ones((144, 2)), examples.truth.argmax(1), [""] * 144
    found = find_recordings(examples.appearance, colours, labels, nameless, nameless)
    assert np.array_equal(found, examples.recordings)
    assert choose(replace(examples, recordings=found)).estimate.map < 0.55


def test_held_out_scores_are_at_chance_where_there_is_nothing_to_learn(however_wide):
    maps = [choose(made(seed, [4] * 3, 0, 0, clips=3)).maps[BOTH] for seed in range(8)]
    assert np.mean(maps) < 0.55  # random scores give 0.45 on so few


def test_classes_filmed_in_one_place_are_not_one_recording():
    rng, labels, nameless = np.random.default_rng(0), np.arange(60) % 3, [""] * 60
    places = rng.normal(size=(3, WIDTH))[np.arange(60) // 25]
    found = find_recordings(
        places + rng.normal(0, 0.1, (60, WIDTH)), places, labels, nameless, nameless
    )
    assert [len(set(found[x : x + 25])) for x in (0, 25, 50)] == [3, 3, 1]


def test_named_groups_and_files_are_believed_over_looks():
    appearance, same = np.array([[1.0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]]), np.zeros(5, int)
    groups, files = ["a", "b", "b", "", ""], ["1", "2", "3", "4", "4"]
    assert find_recordings(appearance, appearance, same, groups, files).tolist() == [0, 1, 1, 2, 2]


@pytest.mark.parametrize("recordings", [[1, 1], [2, 2, 2], [4, 4], [30, 2]])
def test_too_few_recordings_give_a_model_and_no_figure(recordings):
    choice = choose(made(1, recordings, 1, 1, clips=8))
    assert choice.estimate is None
    assert map_of(choice, made(2, [50] * len(recordings), 1, 1)) > 0.95


def test_scores_come_true_and_a_rare_class_is_found():
    choice, new = choose(made(1, [50, 50, 50, 5])), made(2, [300] * 4)
    scores = scored(choice, new)
    is_right = new.truth[np.arange(len(scores)), scores.argmax(1)]
    assert scores.max(1).mean() == pytest.approx(is_right.mean(), abs=0.06)
    assert is_right[new.truth[:, 3]].mean() > 0.6


def test_several_labels_get_a_probability_and_a_threshold_each():
    truths = np.random.default_rng(0).random((2, 300, 3)) < [0.6, 0.4, 0.1]
    choice, new = choose(made(1, None, truth=truths[0])), made(2, None, truth=truths[1])
    scores = scored(choice, new)
    assert scores.mean(0) == pytest.approx(new.truth.mean(0), abs=0.05)
    assert ((scores > choice.thresholds) == new.truth).mean(0).min() > 0.85


def test_true_names_make_one_video_a_class_enough_and_false_ones_do_no_harm():
    few, new = made(1, [1] * 4), made(2, [200] * 4)
    without = map_of(choose(few), new)
    assert map_of(choose(replace(few, names=unit_length(LOOKS))), new) > without + 0.2
    swapped = choose(replace(few, names=unit_length(LOOKS[::-1])))
    assert map_of(swapped, new) > without - 0.02 and not swapped.uses_names


def test_a_video_unlike_every_class_is_unfamiliar():
    prototypes, threshold, _ = choose(made(1, [20] * 3)).familiarity
    known = made(2, [200] * 3).appearance
    assert ((known @ prototypes.T).max(1) > threshold).mean() > 0.95
    assert ((np.roll(known, 1, axis=1) @ prototypes.T).max(1) < threshold).all()


def test_a_new_look_is_no_reason_to_refuse_classes_that_go_by_motion():
    def share_accepted(looks):
        prototypes, threshold, _ = choose(made(1, [20] * 3, looks)).familiarity
        seen = made(2, [200] * 3, looks).appearance
        elsewhere = unit_length(seen + np.random.default_rng(3).normal(0, 0.07, seen.shape))
        return ((elsewhere @ prototypes.T).max(1) > threshold).mean()

    assert share_accepted(looks=0) > 0.85 and share_accepted(looks=0.4) < 0.5


def test_a_group_stays_in_one_fold():
    folds = group_folds(np.arange(60) // 3, np.arange(60) // 30)
    assert set(folds) == set(range(10))
    assert (folds.reshape(20, 3) == folds[::3, None]).all()


def test_a_small_perfect_sample_has_a_wide_interval():
    truth = np.eye(2, dtype=bool).repeat(4, axis=0)
    assert wilson_interval(1, 8) == pytest.approx((0.6756, 1), abs=1e-4)
    assert map_interval(truth, truth * 1.0) == pytest.approx((0.6756, 1), abs=1e-4)
    assert map_interval(truth, truth * 1.0, np.arange(8) // 2)[0] == pytest.approx(0.51, abs=0.01)


def test_more_frames_add_to_fewer():
    assert most_spread(4, 2) == [1, 3]
    for length in range(1, 20):
        assert most_spread(length, 99) == list(range(length))
        for count in range(1, length):
            assert set(most_spread(length, count)) < set(most_spread(length, count + 1))


def test_few_records_get_more_epochs():
    assert decisions.schedule("fc", 32).iterations == 1500
    assert decisions.schedule("fc", 32_000).iterations == 20_000


def test_unmarked_time_keeps_clear_of_the_marks():
    found = list(gaps([(30, 40), (3, 10), (5, 8), (41, 50)], 54))
    assert found == [(0, 2.5), (10.5, 20), (20, 29.5), (50.5, 54)]
    assert list(gaps([(0, float("inf"))], 54)) == []


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("JumpRope", "jump rope"),
        ("03_dog-barking", "dog barking"),
        ("TVRemote", "tv remote"),
        ("跑步", "跑步"),
        *((code, "") for code in ("0", "c3", "class_12", "A", "n01443537", "other")),
    ],
)
def test_names_become_phrases(name, phrase):
    assert phrase_of(name) == phrase
