"""Turning tables and plots into HTML."""

import io
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from math import isnan
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bayescal.core.wording import counted
from bayescal.decisions.wording import chance

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A browser stays quick with a table of this many rows, and a longer one is cut with a note.
MOST_ROWS = 20_000

#: The rows that a short list shows unfolded.
LISTED = 15

type Columns = dict[str, list[str]]

_WIDTH_INCHES = 8.2
_SVG_SETTINGS = {
    "svg.fonttype": "none",  # text stays text, in any script that the reader's browser has
    "svg.hashsalt": "bayescal",  # the same fit gives the same bytes
    "font.family": ["DejaVu Sans", "sans-serif"],
    "font.sans-serif": ["Verdana", "DejaVu Sans"],
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


class Figures(list[str]):
    """A column of formatted numbers, which is set flush right."""


class Ids(list[str]):
    """A column of ids, which are not broken across lines."""


@dataclass(frozen=True)
class Table:
    """Columns of text by heading, of which the first `open_rows` are shown unfolded."""

    columns: Mapping[str, list[str]]
    open_rows: int = 40

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def of_track(self, name: str) -> "Table":
        """Keep the rows of one track."""
        columns = self._taken([at for at, own in enumerate(self.columns["Track"]) if own == name])
        del columns["Track"]
        return Table(columns, self.open_rows)

    def by_title(self) -> "Table":
        """List the rows that have a title in its alphabetical order, with the title first."""
        titles = self.columns["Title"][:MOST_ROWS]
        order = sorted(compress(range(len(titles)), titles), key=lambda at: titles[at].casefold())
        return Table({"Title": []} | self._taken(order))

    def _taken(self, rows: list[int]) -> Columns:
        return {name: type(cells)(cells[at] for at in rows) for name, cells in self.columns.items()}

    @property
    def classes(self) -> list[str]:
        """For each column, its class in the style sheet."""
        return [{Figures: "n", Ids: "id"}.get(type(cells), "") for cells in self.columns.values()]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """The cells, row by row."""
        return list(zip(*(column[:MOST_ROWS] for column in self.columns.values()), strict=True))


def figures(values: Iterable[Any], spec: str = ",") -> Figures:
    """Format a column of numbers, with a blank where there is none."""
    return Figures("" if isnan(value) else format(value, spec) for value in values)


def chances(values: Iterable[float]) -> Figures:
    """Format a column of probabilities, with a blank where there is none."""
    return Figures("" if isnan(value) else chance(value) for value in values)


def spans(lower: Iterable[Any], upper: Iterable[Any], spec: str = ",") -> Figures:
    """Format a column of intervals."""
    return Figures(f"{a:{spec}} to {b:{spec}}" for a, b in zip(lower, upper, strict=True))


def picture(draw: Callable[["Axes"], Any], height: float, width: float = _WIDTH_INCHES) -> Markup:
    """Draw one panel as inline SVG, apart from pyplot and from the user's own style."""
    from matplotlib import style
    from matplotlib.figure import Figure

    buffer = io.StringIO()
    with style.context(["default", _SVG_SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure((width, height), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(buffer, format="svg", metadata=_NO_METADATA)
    svg = buffer.getvalue()
    return Markup(svg[svg.index("<svg") :])  # Matplotlib has escaped the text in it


def render(template: str, context: Mapping[str, Any]) -> str:
    """Fill a template, escaping everything but pictures."""
    environment = Environment(
        loader=PackageLoader("bayescal.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "number": "{:,}".format, "roughly": _roughly}
    return environment.get_template(template).render(context)


def _roughly(count: float) -> str:
    return f"{count:,.{int(count < 10)}f}"
