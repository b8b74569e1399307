import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def drawn_without_side_effects():
    """Render every figure that a test made, which is when mathtext fails, and close it."""
    plt.get_backend()
    plt.close("all")
    before = dict(mpl.rcParams)
    yield
    try:
        for number in plt.get_fignums():
            plt.figure(number).draw_without_rendering()
    finally:
        plt.close("all")
    assert dict(mpl.rcParams) == before
