"""Several questions about the same items, fitted in one call."""
