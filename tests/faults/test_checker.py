"""The checker passes a true history, and names each way of breaking one."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA

from faults import checker
from faults.history import History, Read, Verdict, Write

RNG = np.random.default_rng(0)
A, B, C, D, PROBE = (RNG.normal(1, [4, 2, 1], (count, 3)) for count in (200, 1, 5, 50, 10))
ROWS = {1: A, 2: np.vstack([A, B]), 3: np.vstack([A, B, C]), 4: D}
# Revision n is acknowledged at time 10 n. The last is a Fit.
WRITES = [
    Write("m", rows, revision, len(ROWS[revision]), 10 * revision, replaces=rows is D)
    for revision, rows in enumerate([A, B, C, D], 1)
]
VIEWS = "model", "covariance", "scores"


def read(view, revision, began=0, ended=99):
    pca = PCA(svd_solver="full").fit(ROWS[revision])
    values = {
        "model": (pca.mean_, pca.explained_variance_, pca.components_),
        "covariance": (np.cov(ROWS[revision].T),),
        "scores": (pca.transform(PROBE),),
    }
    return Read("m", view, revision, values[view], began, ended, PROBE)


def kinds(writes=WRITES, reads=()):
    found = checker.violations(History(list(writes), list(reads)))
    return {kind: len(each) for kind, each in Verdict(violations=list(found)).by_kind().items()}


def test_a_true_history_passes_in_any_order():
    reads = [read(view, n, 10 * n + 1, 10 * n + 2) for view in VIEWS for n in ROWS]
    assert kinds(WRITES, reads) == kinds(WRITES[::-1], reads[::-1]) == {}


@pytest.mark.parametrize(("surplus", "kind"), [(1, "counted twice"), (-1, "rows lost")])
def test_one_row_too_many_or_too_few_is_reported_once(surplus, kind):
    miscounted = [replace(each, n_samples=each.n_samples + surplus) for each in WRITES[1:3]]
    assert kinds([WRITES[0], *miscounted, WRITES[3]]) == {kind: 1}


def test_a_lost_write_whose_revision_is_used_again():
    again = replace(WRITES[2], revision=2, n_samples=len(A) + len(C))
    assert kinds([*WRITES[:2], again]) == {"revision repeated": 1, "rows lost": 1}


def test_a_read_may_miss_only_writes_that_overlap_it():
    assert kinds(reads=[read("model", 2, began=29)]) == {}
    assert kinds(reads=[read("model", 2, began=31)]) == {"stale read": 1}


def test_a_read_may_not_fall_behind_an_earlier_read():
    early, late = read("model", 3, began=21, ended=22), read("model", 2, began=23)
    assert kinds(reads=[early, late]) == {"stale read": 1}


def test_a_revision_that_no_write_made():
    assert kinds(WRITES[:3], [read("model", 4)]) == {"phantom revision": 1}


@pytest.mark.parametrize("view", VIEWS)
def test_a_reply_that_is_one_row_behind_its_revision(view):
    assert kinds(reads=[replace(read(view, 1), revision=2)]) == {"mixed revisions": 1}


@pytest.mark.parametrize(
    ("view", "part"), [("model", 0), ("model", 1), ("model", 2), ("covariance", 0), ("scores", 0)]
)
@pytest.mark.parametrize("is_nan", [False, True])
def test_a_reply_whose_last_part_is_of_another_revision(view, part, is_nan):
    mixed = read(view, 2)
    mixed.values[part][-1] = np.nan if is_nan else read(view, 1).values[part][-1]
    assert kinds(reads=[mixed]) == {"mixed revisions": 1}


def test_a_component_may_point_either_way_but_not_both():
    turned = read("scores", 2)
    turned.values[0][:, 0] *= -1
    assert kinds(reads=[turned]) == {}
    turned.values[0][:5, 0] *= -1
    assert kinds(reads=[turned]) == {"mixed revisions": 1}
