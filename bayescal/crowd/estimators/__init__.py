"""The rules for labels that do not sample."""
