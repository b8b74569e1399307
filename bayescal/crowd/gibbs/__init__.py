"""The fast engines of the label models, and their moves."""
