import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rigwatch_models.training.splits import (
    grouped_folds,
    hold_out_folds,
    random_folds,
    time_folds,
    validation_folds,
)


@st.composite
def campaigns(draw, fewest_recordings=1):
    """Labels, groups and operating points, with the recordings' windows interleaved."""
    windows = st.integers(1, 30)
    recordings = st.lists(
        st.tuples(windows, st.integers(0, 6)), min_size=fewest_recordings, max_size=6
    )
    rows = [
        (f"class {label}", f"file {label}.{number}", point)
        for label, own in enumerate(draw(st.lists(recordings, min_size=2, max_size=5)))
        for number, (count, point) in enumerate(own)
        for _ in range(count)
    ]
    np.random.default_rng(draw(st.integers(0, 9))).shuffle(rows)
    return tuple(np.array(column) for column in zip(*rows, strict=True))


@given(campaigns(), st.integers(2, 7), st.integers(0, 99))
def test_grouped_folds_test_each_row_once_and_split_no_recording(campaign, count, seed):
    labels, groups, _ = campaign
    folds = grouped_folds(labels, groups, count, seed)
    assert 2 <= len(folds) <= count
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(labels)))
    for fold in folds:
        assert not set(groups[fold.train]) & set(groups[fold.test])
        for label in set(labels) - set(labels[fold.train]):
            assert len(set(groups[labels == label])) == 1


@given(campaigns(fewest_recordings=2), st.floats(0.05, 0.9))
def test_random_folds_keep_every_class_on_both_sides(campaign, share):
    labels, groups, _ = campaign
    for fold in random_folds(labels, groups, share, 3):
        assert set(labels[fold.train]) == set(labels[fold.test]) == set(labels)
        assert not set(groups[fold.train]) & set(groups[fold.test])


def test_random_folds_hold_the_share_and_differ():
    labels = np.repeat(np.arange(7), 45)
    first, second = random_folds(labels, np.arange(315), 0.3, 2)
    assert len(first.test) in (94, 95)
    assert set(np.bincount(labels[first.test])) == {13, 14}
    assert set(first.test) != set(second.test)


@given(campaigns(), st.booleans())
def test_validation_keeps_every_class_in_training(campaign, use_points):
    labels, groups, points = campaign
    for fold in validation_folds(labels, groups, conditions=points if use_points else None):
        assert set(labels[fold.train]) == set(labels)
        assert not set(fold.train) & set(fold.test)
        for group in set(groups[fold.train]) & set(groups[fold.test]):
            assert set(groups[labels == labels[groups == group][0]]) == {group}


def test_validation_leaves_out_operating_points_and_cuts_a_lone_recording():
    labels = np.repeat(["fault", "fault", "healthy"], 40)
    loads = np.repeat([0, 1, 0], 40)
    first, second = validation_folds(labels, np.arange(120) // 40, conditions=loads, guard=3)
    assert list(first.test) == [*range(40), *range(80, 100)]
    assert list(first.train) == [*range(40, 80), *range(103, 120)]
    assert list(second.train) == [*range(40), *range(80, 97)]


def test_a_recording_that_spans_two_values_is_not_trained_on_when_tested():
    speeds = np.array(["900", "900", "1200", "1200", "900"])
    slow, fast = hold_out_folds(speeds, np.array(["a", "b", "b", "c", "d"]), "rpm")
    assert (slow.name, list(slow.train), list(slow.test)) == ("rpm=900", [3], [0, 1, 4])
    assert (fast.name, list(fast.train), list(fast.test)) == ("rpm=1200", [0, 4], [2, 3])


def test_time_folds_leave_a_guard_in_each_recording():
    middle = time_folds(np.arange(18) // 9, count=3, guard=1)[1]
    assert list(middle.test) == [3, 4, 5, 12, 13, 14]
    assert list(middle.train) == [0, 1, 7, 8, 9, 10, 16, 17]
