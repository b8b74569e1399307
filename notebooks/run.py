"""Run notebooks, and store their outputs in them: ``python notebooks/run.py [NOTEBOOK ...]``."""

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))


def execute(path):
    """Return the notebook with fresh outputs."""
    notebook = nbformat.read(path, as_version=4)
    # Warnings name their cell's file, which would otherwise be a path on this computer.
    environment = os.environ | {"IPYKERNEL_CELL_NAME": "cell"}
    environment.pop("MPLBACKEND", None)
    client = NotebookClient(notebook, timeout=600, record_timing=False, coalesce_streams=True)
    return client.execute(env=environment)


if __name__ == "__main__":
    for path in sys.argv[1:] or NOTEBOOKS:
        nbformat.write(execute(path), path)
