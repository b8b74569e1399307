"""The rules for scores that do not sample."""
