"""Reading ratings from tables and from tools' exports, and writing results."""

from bayescal.io.comparisons import read_comparisons
from bayescal.io.lists import read_titles
from bayescal.io.read import read_labels, read_scores
from bayescal.io.write import check_output, write_table

__all__ = [
    "check_output",
    "read_comparisons",
    "read_labels",
    "read_scores",
    "read_titles",
    "write_table",
]
