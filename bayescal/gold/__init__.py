"""What labels and scores share in using known answers: a regression on them, and group means."""
