"""The Bayesian models of comparisons."""
