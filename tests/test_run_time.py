"""Upgrades, read-only machines, full disks and Ctrl-C, each in a process of its own."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import bayescal as bc

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs POSIX")]
CALIBRATE = [
    sys.executable,
    "-m",
    "bayescal",
    "calibrate",
    "scores.csv",
    "--model=offset",
    "--seed=0",
]


@pytest.fixture
def folder(tmp_path):
    bc.simulate.Panel().sample(seed=0)[0].to_frame().to_csv(tmp_path / "scores.csv", index=False)
    return tmp_path


def own_copy(folder):
    """Copy the package, without its caches, to where Python finds it first."""
    uncached = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(bc.__file__).parent, folder / "bayescal", ignore=uncached)


def calibrate(folder, *flags, **options):
    return subprocess.run(
        [*CALIBRATE, *flags], cwd=folder, capture_output=True, text=True, **options
    )


def test_a_change_to_a_helper_in_another_file_is_compiled(folder):
    package = own_copy(folder)
    before = calibrate(folder, "--out=-", check=True).stdout
    (path,) = (p for p in package.rglob("*.py") if "def draw_normal(" in p.read_text("utf-8"))
    path.write_text(
        path.read_text("utf-8").replace("return pull / precision +", "return pull / precision -")
    )
    assert calibrate(folder, "--out=-", check=True).stdout != before


def test_nowhere_to_cache_is_no_obstacle(folder):
    # Permissions would not stop the superuser, so files stand where the folders would go.
    for directory in [package := own_copy(folder), *filter(Path.is_dir, package.rglob("*"))]:
        (directory / "__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(folder / "scores.csv"))
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | nowhere
    result = calibrate(folder, "--report=page.html", env=environment)
    assert result.returncode == 0, result.stderr


def test_a_save_that_the_disk_refuses_is_an_error_and_leaves_nothing(folder):
    import resource

    result = calibrate(
        folder,
        "--save=fit.nc",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert result.returncode == 2
    assert re.search(r"Error: Cannot write fit.nc", result.stderr)
    assert [path.name for path in folder.iterdir()] == ["scores.csv"]


def test_ctrl_c_stops_a_fit_that_would_take_hours():
    program = """if True:
        import os, signal, threading, bayescal as bc
        signal.signal(signal.SIGINT, signal.default_int_handler)
        scores, _ = bc.simulate.Panel().sample(seed=0)
        bc.review.Offset().fit(scores, seed=0)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        bc.review.Offset().fit(scores, seed=0, tune=10**9)
    """
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=300)
    assert result.returncode == -signal.SIGINT


def test_ctrl_c_under_nuts_gives_no_fit():
    program = """if True:
        import os, signal, threading, nutpie, pymc as pm, bayescal as bc
        signal.signal(signal.SIGINT, signal.default_int_handler)

        class Plain(bc.review.ScoreModel):
            def build(self, data):
                with pm.Model(coords=data.coords) as model:
                    quality = pm.Normal("quality", 5, 2, dims="item")
                    pm.Normal("score", quality[data.item], 1, observed=data.score)
                return model

        def interrupted(*arguments, sample=nutpie.sample, **options):
            threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
            return sample(*arguments, **options)

        nutpie.sample = interrupted
        Plain().fit(bc.simulate.Panel(10, 5).sample(seed=0)[0], seed=0, chains=1, draws=10**7)
    """
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=300)
    assert result.returncode == -signal.SIGINT


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_chains_run_on_no_more_cores_than_the_process_may_use():
    program = """if True:
        import os
        from bayescal.inference import Sampling
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        print(Sampling(draws=1, tune=0, chains=4, seed=0).workers)
    """
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"1"
