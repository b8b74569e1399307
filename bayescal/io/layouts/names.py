"""Which column has which role: their usual names, and the choice among them."""

import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import Column
from bayescal.data.coding.log import RECIPES, AbsentError
from bayescal.data.coding.rows import Rows
from bayescal.io.request import Request, is_off
from bayescal.io.table import FILE, Table, is_unnamed, key, n_combinations

# For each role: the names that settle it, and those that serve only when none of the first does.
_NAMES = {
    "item": (
        "item task paper submission proposal application applicant candidate manuscript "
        "abstractid entry example instance stimulus",
        "id question image photo video document doc sample case subject object project product "
        "movie essay sentence tweet text title name grant file filename url unit hit uid pid",
    ),
    "rater": (
        "rater worker annotator reviewer judge assessor grader labeler labeller coder performer "
        "referee evaluator voter panelist panellist scorer examiner juror ratedby judgedby "
        "labeledby labelledby annotatedby gradedby reviewedby",
        "user participant respondent reader observer contributor member person expert model llm "
        "email emailaddress username",
    ),
    "label": (
        "label answer annotation response vote judgment judgement",
        "class category choice value prediction tag verdict decision code rating score grade",
    ),
    "score": (
        "score rating grade overallscore overallrating overallmerit overallevaluation "
        "overallassessment",
        "value mark points stars overall recommendation evaluation vote answer response label",
    ),
    "expertise": (
        "expertise confidence expertiselevel confidencelevel reviewerexpertise reviewerconfidence "
        "reviewersconfidence reviewersexpertise raterexpertise raterconfidence workerexpertise "
        "annotatorexpertise annotatorconfidence",
        "familiarity certainty revexp revcon",
    ),
}
SUMMARIES = {
    *("mittelwert", "durchschnitt", "summe", "gesamt", "moyenne", "promedio", "gemiddelde"),
    *("total", "totals", "grandtotal", "subtotal", "sum", "average", "avg", "mean", "median"),
    *("count", "sd", "std", "stdev", "stddev", "variance", "averagescore", "meanscore"),
    *("totalscore", "avgscore"),
}
#: The usual names of a cluster, the likeliest first.
CLUSTERS = (
    *("cluster", "clusterid", "conversationid", "conversation", "dialogueid", "dialogid"),
    *("questionid", "promptid", "prompt", "queryid", "query", "question"),
)
HEADER = "If that is a row of data, add a header above it."
# What may follow an item's or a rater's name, from the surest identifier to the least.
_ENDINGS: tuple[str, ...] = ("id", "#", "number", "no", "nr", "code", "email", "", "name", "title")
_ENDINGS += ("model", "modelname", "llm")  # of a rater only
_WEAK = len(_ENDINGS)
# What labelling tools put before the name of a task's own field.
_PREFIXES = ("Input.", "INPUT:", "_data_")
_PREFIX = re.compile("^" + "|^".join(map(re.escape, _PREFIXES)))


def _ranks(role: str) -> dict[str, tuple[int, str]]:
    """Map each known name to its rank, lower being surer, and to its stem."""
    endings = _ENDINGS if role in ("item", "rater") else ("",)
    return {
        stem + ending: (tier * _WEAK + place, stem)
        for tier, stems in reversed(list(enumerate(_NAMES[role])))
        for stem in stems.split()
        for place, ending in enumerate(endings)
        if (role == "rater" and not tier) or not ending.startswith(("model", "llm"))
    }


_RANKS = {role: _ranks(role) for role in _NAMES}


def words_of(name: Hashable) -> set[str]:
    """Split a name such as ``team_majorityTag`` into its words, in lower case."""
    return set(map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", str(name))))


def could_be(role: str, name: Hashable) -> bool:
    """Tell whether `name` is one of the usual names for a role."""
    return key(name) in _RANKS[role]


def surely_is(role: str, name: Hashable) -> bool:
    """Tell whether `name` is one of the names that settle a role."""
    return could_be(role, name) and _RANKS[role][key(name)][0] < _WEAK


def usual(role: str, names: Sequence[Hashable]) -> list[Hashable]:
    """Return the best of `names` for a role; more than one means that there is doubt."""
    found = [name for name in names if could_be(role, name)]
    found = [name for name in found if surely_is(role, name)] or found
    ranks = [_RANKS[role][key(name)] for name in found]
    best = {stem: rank for rank, stem in sorted(ranks, reverse=True)}
    ranked = sorted(zip(ranks, range(len(found)), strict=True))
    return [found[at] for (rank, stem), at in ranked if rank == best[stem]]


def named_column(table: Table, role: str, name: Hashable) -> Hashable:
    """Return the column that the user named for a role."""
    if (found := table.find(name)) is None:
        if isinstance(name, tuple):
            name = next(part for part in name if not table.has(part))
        message = f"There is no column {quoted(name)} for {option(role)}. {table.found()}"
        raise AbsentError(message, role, name)
    return found


def ask(role: str, candidates: Sequence[Hashable]) -> DataError:
    """Make the error that asks which of several columns has a role."""
    return DataError(
        f"The {role} could be any of {listed(candidates, 40)}. Name one with {option(role)}."
    )


def choose_columns(table: Table, request: Request, roles: Sequence[str]) -> dict[str, Hashable]:
    """Find the column for each role. Expertise alone may have none."""
    named = {role: name for role in roles if (name := request.named(role)) is not None}
    chosen = {role: named_column(table, request.option_of(role), n) for role, n in named.items()}
    if len(table.columns_of(chosen.get(request.kind))) > 1:
        raise DataError(f"{option(request.kind)} must be the name of one column.")
    if len(set(chosen.values())) < len(chosen):
        options = " and ".join(map(option, chosen))
        raise DataError(f"{options} must name different columns, not {listed(chosen.values())}.")
    ignored = set(map(key, request.ignore))
    for role in (role for role in roles if role not in named):
        taken = table.columns_of(*chosen.values())
        free = [n for n in table.names if n not in taken and key(n) not in ignored]
        # An id may double as a covariate, as the model does that is also the rater.
        spare = free if role in ("item", "rater") else []
        free = [name for name in free if key(name) not in map(key, request.reserved)]
        if not (candidates := usual(role, free)):
            free = [name for name in spare if key(name) != key(request.question)]
            candidates = usual(role, free)
        if len(set(candidates)) > 1 and not _synonyms(table, role, candidates):
            raise ask(role, sorted(candidates, key=free.index))
        if candidates:
            chosen[role] = candidates[0]
    if absent := [role for role in roles if role not in chosen and role != "expertise"]:
        raise _no_column(table, absent, chosen)
    return chosen


def refuse_unread_rater(table: Table, names: Sequence[Hashable]) -> None:
    """Refuse to take each file for a rater, where a column such as ``gpt_judge`` may name them."""
    worded = [name for name in names if any(surely_is("rater", word) for word in words_of(name))]
    if likely := [n for n in worded if 1 <= len(table.column(n).values) <= len(table.frame) / 4]:
        per_file = n_combinations(table.column(FILE), table.column(likely[0]))
        if per_file == n_combinations(table.column(FILE)):  # not "judge_verdict"
            raise ask("rater", [likely[0], "file"])


def _synonyms(table: Table, role: str, names: Sequence[Hashable]) -> bool:
    """Tell whether columns such as ``id`` and ``text`` name the same things one to one."""
    if role not in ("item", "rater") or surely_is(role, names[0]):
        return False
    first, *others = (table.column(name).codes for name in names)
    return all(np.array_equal(first, codes) for codes in others)


def _no_column(table: Table, absent: list[str], chosen: dict[str, Hashable]) -> DataError:
    advice = f"Name {'it' if len(absent) == 1 else 'them'} with {', '.join(map(option, absent))}."
    if table.has("left", "right"):
        advice = "For comparisons of pairs, use read_comparisons or the command rank."
    elif not chosen and not any(re.search(r"[^\W\d]{3}", str(n)) for n in table.names):
        advice += " If that is a row of data, add a header such as item,rater,label above it."
    elif not chosen:
        advice += " The first row must be a header."
    if "rater" in absent and not table.has(FILE) and "item" in chosen and len(absent) == 1:
        advice += " If each rater has a file, give all the files, or their folder."
    if "rater" in absent and sum(not is_unnamed(name) for name in table.names) > 1:
        advice += f" If each rater has a column, set {option('layout')} to 'wide'."
    if "item" in absent and len(absent) > 1 and len(table.names) > 1:
        advice += f" If each item has a column, set {option('layout')} to 'items-in-columns'."
    if len(table.names) == 1:
        advice = (
            "Columns must be separated by commas, semicolons or tabs, outside any quotes, or by "
            f"the mark given in {option('separator')}."
        )
    lacking = " or the ".join(absent)
    return DataError(f"Found no column for the {lacking}. {table.found()} {advice} {RECIPES}")


def with_extras(
    rows: Rows,
    table: Table,
    request: Request,
    used: Collection[Hashable] = (),
    at: NDArray[np.intp] | None = None,
    usual: Sequence[str] = CLUSTERS,
) -> Rows:
    """Add the columns that were asked for, and a view of those that were not `used`.

    `at` is each rating's row, if not one for one. `usual` names the likely clusters.
    """

    def unread(ratings: NDArray[np.intp]) -> dict[Hashable, Column]:
        part = replace(table, frame=table.frame.iloc[ratings if at is None else at[ratings]])
        names = table.frame.columns.drop_duplicates(keep=False)
        return {name: part.column(name) for name in names if name not in used}

    def column(role: str, name: Hashable) -> Column:
        spellings = (name, *(f"{prefix}{name}" for prefix in _PREFIXES))
        name = next((each for each in spellings if table.find(each) is not None), name)
        found = table.column(named_column(table, role, name))
        return found if at is None else found.take(at)

    if request.cluster is None:
        taken = table.columns_of(request.question, request.rater, *request.ignore)
        single = table.frame.columns.drop_duplicates(keep=False)
        bare = {key(_PREFIX.sub("", str(name))): name for name in single if name not in taken}
        clusters = [bare[name] for name in usual if name in bare]
        kept = {key(name): name for name in request.covariates}
        clusters = [kept.get(key(_PREFIX.sub("", str(name))), name) for name in clusters]
    elif isinstance(request.cluster, tuple):
        clusters = [",".join(map(str, request.cluster))]
    else:
        clusters = [] if is_off(request.cluster) else [request.cluster]
    return replace(
        rows,
        clusters={name: column("cluster", name) for name in clusters},
        cluster_is_named=request.cluster is not None,
        probabilities={
            of: column("probability" if of is None else "probabilities", name)
            for of, name in request.probabilities.items()
        },
        unread=unread,
        question=None if request.question is None else column("question", request.question),
        covariates={name: column("covariates", name) for name in request.covariates},
    )
