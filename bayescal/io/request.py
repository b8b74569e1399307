"""What the user asked a reader for."""

import string
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import as_text, tidy
from bayescal.data.coding.log import Log
from bayescal.io.table import parts_of

LAYOUTS = ("long", "wide", "items-in-rows", "items-in-columns")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options that decide which cells are read. `value` is ``label=`` or ``score=``.

    `asked` lists the criteria, or the several columns of labels. `overall` is the column, or the
    value of `question`, of the overall score, and `finds_overall` lets its name give it away.
    `probabilities` gives a column for each class, or under None that of the label given.
    """

    kind: Literal["label", "score"]
    item: Hashable | None = None
    rater: Hashable | None = None
    value: Hashable | None = None
    expertise: Hashable | None = None
    question: Hashable | None = None
    asked: Sequence[Any] = ()
    overall: Hashable | None = None
    finds_overall: bool = field(default=True, compare=False)
    multilabel: bool = False
    covariates: Sequence[Any] = ()
    cluster: Hashable | None = None
    probabilities: Mapping[Any, Hashable] = field(default_factory=dict)
    missing: Sequence[Any] = ()
    order: Sequence[Any] = ()
    ignore: Sequence[Any] = ()
    where: Mapping[Hashable, Sequence[Any]] = field(default_factory=dict)
    duplicates: str | None = None
    decimal: str | None = None
    layout: str | None = None
    format: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    groups: Any = None
    invitation: str | None = None
    keep_rejected: bool = False
    log: Log = field(default_factory=Log, compare=False)

    @classmethod
    def of(cls, given: Mapping[str, Any], formats: Sequence[str], **own: Any) -> Self:
        """Check the keywords that all readers share, among those `given` to one of them."""
        as_given = "expertise", "question", "sheet", "encoding", "groups", "invitation"
        return cls(
            **{name: given[name] for name in (*as_given, "keep_rejected") if name in given},
            item=id_columns("item", given.get("item")),
            rater=id_columns("rater", given.get("rater")),
            cluster=id_columns("cluster", given.get("cluster")),
            covariates=as_list("covariates", given.get("covariates")) or (),
            missing=as_list("missing", given.get("missing")) or (),
            ignore=as_list("ignore", given.get("ignore")) or (),
            where=_conditions(given.get("where")),
            decimal=one_of("decimal", given.get("decimal"), (".", ",")),
            layout=one_of("layout", given.get("layout"), LAYOUTS),
            format=one_of("format", given.get("format"), formats),
            separator=_separator(given.get("separator")),
            **own,
        )

    def __post_init__(self) -> None:
        for role in "item", "rater", self.kind, "expertise", "question":
            if not isinstance(self.named(role), Hashable):
                raise DataError(f"{option(role)} must be the name of one column.")

    def named(self, role: str) -> Hashable | None:
        """Return the column that the user named for a role, if any."""
        return self.value if role == self.kind else getattr(self, role)

    def option_of(self, role: str) -> str:
        """Return the option by which the user named the column now read for a role."""
        is_criterion = role == "score" and self.value in self.asked and self.value != self.overall
        return "criteria" if is_criterion else role

    @property
    def reserved(self) -> list[Any]:
        """The columns that the user gave another use, for which no role is to be guessed."""
        cluster = () if is_off(self.cluster) else parts_of(self.cluster)
        named = (*self.asked, *self.covariates, *self.probabilities.values(), *cluster, *self.where)
        return [name for name in (*named, self.question) if name is not None]

    @property
    def wants_expertise(self) -> bool:
        """Whether expertise is to be read, where there is any."""
        return not is_off(self.expertise)


def is_off(column: Hashable) -> bool:
    """Tell whether the user asked for a column to go unread, by ``"none"`` or False."""
    return column is False or (isinstance(column, str) and column.lower() == "none")


def id_columns(role: str, given: Any) -> Any:
    """Take the name of one column, or make a tuple of several."""
    if isinstance(given, Hashable):
        return given
    names = as_list(role, given) or []
    return names[0] if len(names) == 1 else tuple(names)


def _conditions(given: Any) -> dict[Hashable, list[Any]]:
    """Take the values to keep by column, from a mapping or a text such as ``a=1|2,b=yes``."""
    if isinstance(given, str) and all("=" in part for part in given.split(",")):
        pairs = (part.partition("=") for part in given.split(","))
        return {name.strip(): values.split("|") for name, _, values in pairs}
    if given is not None and not isinstance(given, Mapping):
        raise DataError(f"{option('where')} must be like 'valid=true', not {quoted(given)}.")
    return {n: [*v] if isinstance(v, list | tuple | set) else [v] for n, v in (given or {}).items()}


def _separator(given: Any) -> str | None:
    mark = "\t" if given in ("tab", "\\t") else given
    if mark is not None and mark not in [*set(string.punctuation + " \t") - {'"'}]:
        raise DataError(
            f"{option('separator')} must be one mark, such as ';' or 'tab', not {quoted(given)}."
        )
    return mark


def as_list(name: str, given: Any) -> list[Any] | None:
    """Take a list of different entries, or one text with commas between them."""
    if given is None:
        return None
    if isinstance(given, set | frozenset) and name in ("levels", "scale", "item", "rater"):
        raise DataError(f"{option(name)} needs an order, so give a list and not a set.")
    if isinstance(given, set | frozenset):
        given = sorted(given, key=str)
    if isinstance(given, str):
        given = given.split(",")
    if hasattr(given, "tolist"):
        given = given.tolist()
    entries = [tidy(entry) for entry in (given if isinstance(given, Iterable) else [given])]
    if name in ("missing", "ignore") or (name == "covariates" and not entries):
        return entries
    texts = [as_text(entry) for entry in entries]
    if not entries or "" in texts or len(set(texts)) < len(texts):
        raise DataError(
            f"{option(name)} must list different entries, none of them blank, but it has "
            f"{listed(entries, 20) or 'none'}."
        )
    return entries


def one_of[Choice: str](name: str, given: Any, choices: Sequence[Choice]) -> Choice | None:
    """Match an option's value to its choices, in any case or spacing."""
    if given is None:
        return None
    bare = dict.fromkeys(map(ord, " -_"))
    for choice in choices:
        if str(given).lower().translate(bare) == choice.translate(bare):
            return choice
    raise DataError(f"{option(name)} must be one of {listed(choices)}, not {quoted(given)}.")
