"""What known scores, from gold or from reference raters, do to a fit of scores."""
