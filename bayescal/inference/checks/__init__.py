"""Whether a posterior can be trusted: its convergence, and its predictions."""
