import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from types import SimpleNamespace as Fit

import loky
import numpy as np
import pytest

import bayescal as bc
from bayescal.risk import execution
from tests.risk.designs import design, fixed, learners

several_cores = pytest.mark.skipif(loky.cpu_count() < 2, reason="needs two cores")


def study(executor, more=None):
    """Run a study with a class that no worker could import, as in a notebook."""

    class Erratic:
        def fit(self, data, *, seed=None):
            if seed % 5 == 0:
                raise RuntimeError("no luck")
            if seed % 5 == 1:
                warnings.warn("poor luck", stacklevel=1)
            return Fit(labels=np.random.default_rng(seed).integers(2, size=data.n_items))

    rules = fixed() | {"erratic": Erratic()} | (more or {})
    with pytest.warns(bc.ResultWarning) as caught:
        table = bc.risk.compare(rules, design(), trials=30, seed=0, executor=executor)
    told = [str(each.message) for each in caught if each.category is bc.ResultWarning]
    assert any("no luck" in text for text in told)
    assert any("poor luck" in text for text in told)
    return table.to_dict(), [failure["trial"] for failure in table.attrs["failures"]], told


@pytest.mark.parametrize("workers", [1, 3])
def test_threads_give_the_same_result(workers):
    with ThreadPoolExecutor(workers) as executor:
        assert study(executor) == study(None)


@pytest.mark.slow
def test_processes_give_the_same_result():
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        assert study(executor, learners()) == study(None, learners())


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_result():
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert study(client.get_executor(), learners()) == study(None, learners())


def test_a_short_study_stays_in_this_process_and_is_silent(capsys):
    assert execution.run(lambda _: os.getpid(), 50, None, None) == [os.getpid()] * 50
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("progressbar", "shown"), [(None, True), (True, True), (False, False)])
def test_a_long_study_shows_progress_on_standard_error(monkeypatch, capsys, progressbar, shown):
    monkeypatch.setattr(execution, "SECONDS_BEFORE_PROGRESS", 0)
    execution.run(str, 7, None, progressbar)
    out, err = capsys.readouterr()
    assert (out, "7/7" in err) == ("", shown)


@several_cores
def test_what_cannot_be_pickled_runs_here_unless_an_executor_was_asked_for(monkeypatch):
    monkeypatch.setattr(execution, "SECONDS_WORTH_WORKERS", 0)
    lock = threading.Lock()
    assert execution.run(lambda n: (n, lock), 9, None, False) == [(n, lock) for n in range(9)]
    with ThreadPoolExecutor() as pool, pytest.raises(bc.DataError, match="cannot be sent"):
        execution.run(lambda n: lock, 9, pool, False)


UNGUARDED = """
import os
import bayescal as bc
from bayescal.risk import execution

print("started", flush=True)
main = os.getpid()

class Mine:
    def fit(self, data, *, seed=None):
        return bc.crowd.FollowExpert().fit(data)

def elsewhere(fit, truth):
    return os.getpid() != main

crowd = bc.simulate.Crowd(50, {"low": 2, "high": 1}, {"low": 0.7, "high": 0.8})
tables = []
for execution.SECONDS_WORTH_WORKERS in float("inf"), 0:
    tables.append(bc.risk.compare([Mine()], crowd, trials=20, seed=0, loss=["error", elsewhere]))
print(tables[0].loc["error"].equals(tables[1].loc["error"]))
print(*(table.loc["elsewhere", "risk"].item() for table in tables))
"""


@pytest.mark.slow
@several_cores
def test_a_long_study_moves_to_workers_from_a_script_without_a_main_guard(tmp_path):
    (script := tmp_path / "study.py").write_text(UNGUARDED)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert done.stdout.splitlines() == ["started", "True", "0.0 0.9"], done.stderr
    assert "Traceback" not in done.stderr
