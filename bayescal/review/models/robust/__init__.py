"""The default model of scores, and its terms."""
