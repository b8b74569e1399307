"""Labels that arrive in batches: joining them, and following each rater from one to the next."""
