"""What a committee asks of scores: why an item stands there, and what more reviews would buy."""
