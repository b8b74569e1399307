"""From a table of cells to rows of ratings."""
