"""From rows of ratings to validated integer codes."""
