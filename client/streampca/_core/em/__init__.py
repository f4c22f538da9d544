"""Learning from rows with gaps, by the EM algorithm for a Gaussian."""
