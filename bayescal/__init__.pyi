from . import crowd as crowd
from . import datasets as datasets
from . import plots as plots
from . import randomized as randomized
from . import review as review
from . import risk as risk
from . import simulate as simulate
from . import testing as testing
from .core.errors import BayescalWarning as BayescalWarning
from .core.errors import ConvergenceWarning as ConvergenceWarning
from .core.errors import DataError as DataError
from .core.errors import DataWarning as DataWarning
from .core.errors import ResultWarning as ResultWarning
from .crowd import aggregate as aggregate
from .data import Labels as Labels
from .data import Scores as Scores
from .decisions.assignment import assign as assign
from .inference import Prior as Prior
from .interrater import agreement as agreement
from .interrater import can_replace as can_replace
from .io import read_labels as read_labels
from .io import read_scores as read_scores
from .review import calibrate as calibrate
from .storage import load as load

__version__: str
