"""What labels and scores do with known answers: draw them, correct a fit, and estimate means."""
