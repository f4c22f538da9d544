"""The real distribution of −log p on the rarest healthy rows."""

from dataclasses import dataclass

import numpy as np

from streampca._core.arrays import Array

_TAIL_SHARE = 0.1
# The Gaussian null counts as this many rows of the tail.
_PRIOR_ROWS = 5.0
# Shape over scale, in units of a typical excess, with even odds that the tail is exponential.
_BENDS = np.concatenate([[1e-9], np.geomspace(0.03, 10.0, 15)])[:, None]
_BEND_PRIOR = np.concatenate([[0.5], np.full(15, 0.5 / 15)])
_EXCESSES = np.concatenate([[0.0], np.geomspace(0.05, 1e9, 160)])
# The null is tested on the rows that it would put in these top shares. Their excess over it counts
# for nothing up to the first number of standard errors, and in full from the second.
_TESTED_SHARES = np.array([0.2, 0.02])
_CHANCE, _CERTAIN = 1.0, 2.5


@dataclass(frozen=True, slots=True, eq=False)
class Tail:
    """The −log p that is passed at each true rate, as -log(rate) rises."""

    log_rarities: Array
    neg_log_ps: Array

    def neg_log_p_at(self, rate: float) -> float:
        return float(np.interp(-np.log(rate), self.log_rarities, self.neg_log_ps))


_GAUSSIAN = Tail(np.array([0.0, 700.0]), np.array([0.0, 700.0]))


def tail_of(neg_log_ps: Array) -> Tail:
    """The Gaussian tail, moved towards that of these rows as far as they contradict it.

    A limit is the highest of several estimates, so their noise alone would otherwise raise it.
    """
    if not (weight := _evidence_against_null(neg_log_ps)):
        return _GAUSSIAN
    seen = _pareto_tail(neg_log_ps)
    return Tail(seen.log_rarities, weight * seen.neg_log_ps + (1 - weight) * seen.log_rarities)


def _evidence_against_null(neg_log_ps: Array) -> float:
    """From 0 to 1. Under the null, max(z + log p, 0) has mean p and variance p (2 - p)."""
    shares = _TESTED_SHARES
    excess = np.maximum(neg_log_ps + np.log(shares)[:, None], 0).mean(axis=1) - shares
    errors = float((excess / np.sqrt(shares * (2 - shares) / len(neg_log_ps))).max())
    return min(max((errors - _CHANCE) / (_CERTAIN - _CHANCE), 0.0), 1.0)


def _pareto_tail(neg_log_ps: Array) -> Tail:
    """Peaks over a threshold: the posterior predictive of a generalized Pareto tail.

    For a given bend b, log(1 + b × excess) / b is exponential. Its rate has a conjugate gamma prior
    centred on the Gaussian null, and the bend is averaged over a grid.
    """
    count = max(int(_TAIL_SHARE * len(neg_log_ps)), 2)
    top = np.sort(neg_log_ps)[-count - 1 :]
    threshold, excess = top[0], top[1:] - top[0]
    typical = max(float(np.median(excess)) / np.log(2), 1.0)
    bends = _BENDS / typical
    logs = np.log1p(bends * excess).sum(axis=1)
    shape, total = count + _PRIOR_ROWS, logs / bends[:, 0] + _PRIOR_ROWS * typical
    evidence = np.log(_BEND_PRIOR) - shape * np.log(total) - logs
    posterior = np.exp(evidence - evidence.max())

    grid = _EXCESSES * typical
    survival = posterior @ (1 + np.log1p(bends * grid) / bends / total[:, None]) ** -shape
    rates = survival / posterior.sum() * (count + 1) / (len(neg_log_ps) + 1)
    # Rates above the tail's are read off the rows themselves.
    body = np.arange(9, 1, -1) / 10
    body = body[body > rates[0]]
    return Tail(
        -np.log(np.concatenate([body, rates]) + 1e-300),
        np.concatenate([np.quantile(neg_log_ps, 1 - body), threshold + grid]),
    )
