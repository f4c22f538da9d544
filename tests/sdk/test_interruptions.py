"""Ctrl-C at any moment leaves a stream with exactly the rows that it counts as sent."""

import itertools
import sys
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import streampca
from streampca._client.calls import row_buffer
from streampca._client.calls import stream as stream_state
from streampca._core.state import accumulator

HOLDERS = {module.__file__ for module in (accumulator, row_buffer, stream_state)}


@contextmanager
def interrupted_at(moment):
    """Raise at one of the points where Python looks for signals. Yields whether it was reached."""
    moments, reached = itertools.count(), []

    def watch(frame, event, _):
        is_point = event in ("call", "c_return") and frame.f_code.co_filename in HOLDERS
        if is_point and next(moments) == moment:
            reached.append(True)
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        sys.setprofile(watch)
        try:
            yield reached
        finally:
            sys.setprofile(None)


@pytest.mark.parametrize("missing", ["refuse", "impute"])
def test_an_interrupted_stream_neither_loses_nor_doubles_rows(
    address, model_id, monkeypatch, missing
):
    # Small enough that a few rows fill the buffer, get merged, and spill to a file.
    monkeypatch.setattr(accumulator, "_LONGEST_BUFFER", 8)
    monkeypatch.setattr(accumulator, "_MERGE_BYTES", 2000)
    monkeypatch.setattr(row_buffer, "_SPOOL_MEMORY_BYTES", 100)
    # Only this thread delivers, so that every moment of a delivery gets its turn.
    monkeypatch.setattr(stream_state, "_SHORTEST_LINGER", 1000)
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(24, 2)), rng.uniform(1, 3, 24)
    with streampca.Client(address) as pca:
        for moment in itertools.count():
            name = f"{model_id}-{moment}"
            with pca.stream(name, missing=missing) as stream:
                with interrupted_at(moment) as reached:
                    for start, stop in itertools.pairwise([0, 1, 4, 8, 11, 17, 20]):
                        stream.send(X[start:stop], weights[start:stop])
                    stream.flush()
                stream.send(X[stream.n_sent :], weights[stream.n_sent :])
            assert stream.n_acknowledged == stream.acknowledgement.n_samples == len(X), moment
            sums = np.cov(X.T, aweights=weights, ddof=0) * weights.sum()
            np.testing.assert_allclose(pca.get_covariance(name), sums / (weights.sum() - 1), 1e-12)
            if not reached:
                break
    assert moment > 50
