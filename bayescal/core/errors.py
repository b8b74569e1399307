"""The project's own exception and warnings."""

import warnings
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1])


class DataError(ValueError):
    """Bad input. The message names the cause and, where there is one, the row, column or value."""


class BayescalWarning(UserWarning):
    """The base of every warning that bayescal gives."""


class DataWarning(BayescalWarning):
    """The input was usable, but something in it deserves a look."""


class ConvergenceWarning(BayescalWarning):
    """A sampler or an optimiser did not converge."""


class ResultWarning(BayescalWarning):
    """A result rests on a tie, or on less than the data seem to offer."""


def warn(message: str, category: type[BayescalWarning]) -> None:
    """Give a warning that points at the caller's own line, however deep it arose."""
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE,))
