import pytest
from typer.testing import CliRunner

import bayescal as bc
from bayescal.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder that holds labels.csv and scores.csv."""
    monkeypatch.chdir(tmp_path)
    crowd = bc.simulate.Crowd(
        items=60, raters={"low": 3, "high": 1}, accuracy={"low": 0.75, "high": 0.9}
    )
    panel = bc.simulate.Panel(items=30, raters=8, miscalibration="offset")
    crowd.sample(seed=0)[0].to_frame().to_csv("labels.csv", index=False)
    panel.sample(seed=0)[0].to_frame().to_csv("scores.csv", index=False)

    def run(line, *more, status=0):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
