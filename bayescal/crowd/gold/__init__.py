"""What known answers, from gold or from reference raters, do to a fit of labels."""
