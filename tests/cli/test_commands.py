import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bayescal as bc
from tests.support import z_limit


def test_the_demo_converges_beats_the_baselines_and_its_advice_runs(run):
    result = run("demo")
    assert result.stdout.count("Sampling converged") == 2
    assert "Warning" not in result.stderr
    for measure in "Wrong answers", "square error":
        ours, plain = re.search(rf"{measure}: ([\d.]+).*?, and ([\d.]+)", result.stdout).groups()
        assert float(ours) < float(plain)
    advice = re.findall(r"^  bayescal (.*)", result.stdout, flags=re.MULTILINE)
    assert len(advice) == 2
    for line in advice:
        run(line)
        assert Path(line.split()[-1]).exists()


def test_risk_finds_the_oracles_exact_error(run):
    result = run("risk --raters high=1,low=2 --accuracy low=0.7,high=0.8 --items 1000 --trials 30")
    rows = re.findall(r"^ *(\S.*?) +(0\.\d{4}) ", result.stdout, flags=re.MULTILINE)
    risks = {name: float(risk) for name, risk in rows}
    margin = z_limit(2) * (0.2 * 0.8 / 30_000) ** 0.5
    assert risks["oracle"] == pytest.approx(0.174, abs=margin)
    assert risks["follow expert"] == pytest.approx(0.2, abs=margin)


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("import bayescal.cli", {"numpy", "pandas", "numba"}),
        (
            "from bayescal import aggregate, calibrate",
            {"pymc", "arviz", "matplotlib", "xarray", "scipy.stats"},
        ),
        ("from bayescal.risk import compare", {"scipy.stats"}),
    ],
)
def test_heavy_libraries_are_imported_only_when_needed(code, heavy):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not heavy.intersection(loaded)


@pytest.mark.parametrize("flags", [[], ["--out", "-"]])
def test_output_is_utf8_whatever_the_locale(tmp_path, flags):
    path = tmp_path / "labels.csv"
    path.write_text("item,rater,label\n1,a,猫\n1,b,猫\n2,a,chèvre\n", encoding="utf-8")
    command = [sys.executable, "-m", "bayescal", "aggregate", path, "--model", "majority-vote"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run([*command, *flags], capture_output=True, env=environment, check=True)
    assert "猫" in result.stdout.decode("utf-8")


def test_risk_leaves_out_a_rule_that_refuses_the_design(run):
    result = run("risk --raters low=1,high=1 --accuracy low=0.7,high=0.8 --items 50 --trials 3")
    assert "Left out the plug-in. Agreement rates do not identify" in result.stdout
    assert "nan" not in result.stdout


@pytest.mark.parametrize(
    ("job", "line"),
    [
        ("aggregate", "labels.csv --model em --report page.html"),
        ("calibrate", "scores.csv --model mean --save fit.nc"),
    ],
)
def test_what_a_point_estimator_cannot_give_is_refused_before_the_fit(job, line, run, monkeypatch):
    monkeypatch.setattr(bc, job, lambda *_, **__: pytest.fail("It was fitted."))
    assert "needs a Bayesian model" in run(f"{job} {line}", status=2).output


@pytest.mark.parametrize("job", ["aggregate", "calibrate", "rank", "agreement"])
def test_a_command_without_its_file_asks_for_it(job, run):
    assert "Missing argument" in run(job, status=2).output
