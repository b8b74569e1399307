"""The few lines that a command prints about a fit."""

from typing import TYPE_CHECKING, Any

from bayescal.cli.terminal import Terminal
from bayescal.core.wording import listed

if TYPE_CHECKING:
    import pandas as pd

    from bayescal.crowd import LabelFit
    from bayescal.crowd.questions import QuestionsFit
    from bayescal.pairwise import ComparisonFit
    from bayescal.review import ScoreFit

_SHOWN = 5


def summarize_labels(terminal: Terminal, fit: "LabelFit | QuestionsFit") -> None:
    """Say what was read, what the model changed, and which answers are least sure."""
    from bayescal.crowd import LabelFit

    items = fit.items
    terminal.say(*fit.data.describe())
    fits = [fit] if isinstance(fit, LabelFit) else [fit[question] for question in fit]
    rules = " or ".join(dict.fromkeys(type(one.rule).__name__ for one in fits))
    voted = items[items["n"] > 0]
    noun = "items" if fit.data.questions is None else "answers"
    terminal.say(
        f"{rules} differs from the plain vote on "
        f"{(voted['label'] != voted['vote']).sum():,} of {len(voted):,} {noun}."
    )
    _say_doubts(terminal, fit, sampled=hasattr(fits[0], "diagnose"))
    _show_coefficients(terminal, fit)
    terminal.heading("Least sure")
    terminal.table(items.nsmallest(_SHOWN, "probability")[["label", "probability", "vote", "n"]])


def summarize_scores(
    terminal: Terminal,
    fit: "ScoreFit | ComparisonFit",
    selection: "pd.DataFrame | None",
    plain: str = "raw_mean",
) -> None:
    """Say what was read, what the model changed from the `plain` column, and what is least sure."""
    items = fit.items
    terminal.say(*fit.data.describe(), fit.explain())
    columns = [name for name in (plain, "quality", "lower", "upper", "rank") if name in items]
    by_plain = plain.replace("_", " ")
    if selection is None:
        merit = fit._sign * items[plain]
        # An item tied on the raw mean has not moved while it stays among those it tied with.
        first, last = (merit.rank(ascending=False, method=m) for m in ("min", "max"))
        moved = (~items["rank"].between(first, last)).sum()
        terminal.say(f"{moved:,} of {len(items):,} items rank differently than by the {by_plain}.")
    else:
        moved = selection["moved"].sum()
        terminal.say(
            f"Selected {selection['selected'].sum():,} of {len(selection):,} items. Calibration "
            f"moved {moved:,} across the cut that the {by_plain} would draw."
        )
        if len(close := selection.index[selection["close"]]):
            terminal.say(f"Too close to call: {listed(close)}.")
    _say_doubts(terminal, fit, sampled=hasattr(fit, "diagnose"))
    if hasattr(fit, "check_predictions") and not (checks := fit.check_predictions()).ok:
        terminal.say(f"Take care. {checks.explanation}")
    _show_coefficients(terminal, fit)
    if selection is not None:
        terminal.heading("Least sure, at the cut")
        shown = selection[["p_top", "selected"]].join(items[columns])
        # A point estimate's chances are all 0 or 1, so its ranks must say what is near the cut.
        apart = (shown["rank"].rank() - shown["selected"].sum() - 0.5).abs()
        nearest = shown.assign(sure=(shown["p_top"] - 0.5).abs(), apart=apart)
        shown = nearest.nsmallest(_SHOWN, ["sure", "apart"])[[*columns, "p_top", "selected"]]
        terminal.table(shown.sort_values("rank"))
        return
    terminal.heading("Best")
    terminal.table(items.nsmallest(_SHOWN, "rank")[columns])
    if "upper" in items:
        terminal.heading("Least sure")
        terminal.table(items.loc[(items["upper"] - items["lower"]).nlargest(_SHOWN).index, columns])


def summarize_groups(
    terminal: Terminal, heading: str, table: "pd.DataFrame", difference: "pd.Series | None"
) -> None:
    """Give a table of rates or means, any difference between its two rows, and what it assumes."""
    terminal.heading(heading)
    terminal.table(table, digits=3)
    if difference is not None:
        gap, lower, upper = difference[["difference", "lower", "upper"]]
        first, second = table.index
        terminal.say(f"{first} less {second} is {gap:+.3f}, from {lower:+.3f} to {upper:+.3f}.")
    terminal.say(table.attrs["assumes"])


def _show_coefficients(terminal: Terminal, fit: Any) -> None:
    if len(getattr(fit, "coefficients", ())):
        terminal.heading("Coefficients")
        terminal.table(fit.coefficients.map("{:+.3g}".format))  # their units may be of any size


def _say_doubts(terminal: Terminal, fit: Any, *, sampled: bool) -> None:
    for finding in fit.findings:
        terminal.warn(str(finding))  # the terminal does not repeat what the fit has warned of
    if not sampled:
        return
    if (diagnosis := fit.diagnose()).ok:
        terminal.say("Sampling converged.")
    else:
        terminal.warn(diagnosis.explanation)
        terminal.say("Sampling did not converge; the warning says what to try.")
