import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
from numba.core.caching import NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compile_each_kernel_once(tmp_path_factory):
    """Let a worker wait for a kernel that another is compiling, and then find it on disk."""
    folder, compile_ = tmp_path_factory.getbasetemp().parent, Dispatcher.compile

    def in_turn(kernel, signature):
        if isinstance(kernel._cache, NullCache) or not kernel.__module__.startswith("bayescal"):
            return compile_(kernel, signature)
        with global_compiler_lock, FileLock(folder / f"{kernel.__module__}.{kernel.__name__}.lock"):
            return compile_(kernel, signature)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Dispatcher, "compile", in_turn)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public reference data beside the checkout, which may be absent."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public reference data are not beside this checkout")
    return folder
