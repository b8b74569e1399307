"""The default model of labels."""
