"""What the commands that fit all do with their flags: read, fit and write."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayescal.cli.terminal import Terminal
from bayescal.core.errors import DataError
from bayescal.core.files import check_writable

if TYPE_CHECKING:
    from bayescal.data.kinds import Kind

_STANDARD_OUTPUT = Path("-")
_LISTS = ("missing", "ignore", "covariates", "reference", "criteria", "probabilities")
_FORMULAS = ("prevalence", "accuracy", "quality", "harshness", "noise", "advantage")
_BAYESIAN_OUTPUTS = ("report", "save")
_HINT = "Add --out FILE for every item, or --report FILE.html for a page."
_REPORT_OPTIONS = ("titles", "hide", "anonymize")


def flag(name: str) -> str:
    """Spell a parameter's name as its flag."""
    return "--" + name.replace("_", "-")


def entries(name: str, repeated: list[str] | None) -> list[str]:
    """Join the entries of a flag that takes a list and may itself be repeated."""
    from bayescal.io.request import as_list

    return [entry for text in repeated or () for entry in as_list(name, text) or ()]


class Job:
    """One run of a command, given its flags by parameter name."""

    def __init__(self, flags: dict[str, Any]) -> None:
        self.flags = flags | flags.get("shared", {})
        files = {name: path for name, path in self.flags.items() if isinstance(path, Path)}
        self._outputs = {k: v for k, v in files.items() if k.endswith(("out", *_BAYESIAN_OUTPUTS))}
        self._inputs = [path for name, path in files.items() if name not in self._outputs]
        self._titles: Any = None
        self.terminal = Terminal(table_on_stdout=_STANDARD_OUTPUT in self._outputs.values())

    def read(self, reader: Callable[..., Any], covariates: Iterable[str] = ()) -> Any:
        """Check the outputs before any long work, then read the ratings and these columns too."""
        from bayescal.inference.formulas import covariates_of
        from bayescal.io import read_titles

        self.check_outputs()
        flags = self.flags
        keywords = inspect.signature(reader).parameters
        options = {name: value for name, value in flags.items() if name in keywords}
        options |= {name: entries(name, flags[name]) or None for name in _LISTS if name in options}
        for name in "item", "rater", "label":
            if len(options.get(name) or ()) == 1:  # one column, unless its commas say otherwise
                options[name] = options[name][0]
        named = [k for k in covariates_of(None, flags, _FORMULAS) if k not in ("item", "rater")]
        if columns := [*(options.get("covariates") or ()), *covariates, *named]:
            options["covariates"] = list(dict.fromkeys(columns))
        with self.terminal.working(f"Reading {', '.join(map(str, flags['file'][:3]))}"):
            if flags.get("titles"):
                self._titles = read_titles(flags["titles"])
            return reader(flags["file"], **options)

    def fit(self, job: Callable[..., Any], data: Any, **options: Any) -> Any:
        """Fit the data with `aggregate`, `calibrate` or `rank`."""
        names = ("model", "seed", "engine", "draws", "ci_prob", *_FORMULAS)
        options |= {name: self.flags[name] for name in names if self.flags.get(name) is not None}
        self._check_model(options.get("model", "auto"), data.kind)
        with self.terminal.working(f"Fitting {len(data):,} ratings"):
            return job(data, **options)

    def _check_model(self, name: str, kind: "Kind") -> None:
        """Refuse, before the fit, an output that a point estimator cannot give."""
        from bayescal.inference import Model
        from bayescal.inference.rules import rule_named

        wanted = [output for output in _BAYESIAN_OUTPUTS if output in self._outputs]
        if wanted and name != "auto":
            rule = rule_named(name, kind.load("rules"))
            if not isinstance(rule, Model):
                name = type(rule).__name__
                raise DataError(f"{flag(wanted[0])} needs a Bayesian model, and {name} is not one.")

    def write(self, fit: Any, tables: dict[str, Callable[[], Any]], **report: Any) -> None:
        """Write each output that was asked for. A table is made only if it is wanted."""
        from bayescal.io import write_table

        flags, outputs = self.flags, self._outputs
        if "report" in outputs:
            with self.terminal.working("Writing the report"):
                hide = entries("hide", flags["hide"])
                options = {"titles": self._titles, "hide": hide, "anonymize": flags["anonymize"]}
                fit.report(outputs["report"], **options, **report)
        if "save" in outputs:
            fit.save(outputs["save"])
        for name, table in {"raters_out": lambda: fit.raters, **tables}.items():
            if name in outputs:
                write_table(table(), outputs[name])

    def list_outputs(self, hint: str = _HINT) -> None:
        """End the summary with the files written, or with how to get one."""
        files = [str(path) for path in self._outputs.values() if path != _STANDARD_OUTPUT]
        if files:
            self.terminal.say(f"\nWrote {', '.join(files)}.")
        elif not self._outputs:
            self.terminal.say(f"\n{hint}")

    def check_outputs(self) -> None:
        """Refuse outputs that cannot be written, or that would replace an input or each other."""
        from bayescal.io import check_output

        if (self.flags.get("sample_gold") is None) == ("gold_out" in self._outputs):
            raise DataError("--sample-gold N and --gold-out FILE go together.")
        for name in _REPORT_OPTIONS:
            explained = name == "anonymize" and self.flags.get("explain")
            if self.flags.get(name) and "report" not in self._outputs and not explained:
                raise DataError(f"{flag(name)} shapes the report only, so it needs --report.")
        given = [*self.flags.get("file", ()), *self._inputs]
        inputs = [file for p in map(Path.expanduser, given) for file in (p, *p.rglob("*"))]
        taken: dict[Path, str] = {}
        for name, path in self._outputs.items():
            if name not in _BAYESIAN_OUTPUTS:
                check_output(path)
            elif path == _STANDARD_OUTPUT:
                raise DataError(f"{flag(name)} needs a file name; only tables can go to -.")
            target = path if path == _STANDARD_OUTPUT else check_writable(path)
            if target.exists() and any(p.exists() and target.samefile(p) for p in inputs):
                raise DataError(f"{flag(name)} would replace the input file {path}.")
            if (other := taken.setdefault(target, name)) != name:
                raise DataError(f"{flag(other)} and {flag(name)} both name {path}.")
