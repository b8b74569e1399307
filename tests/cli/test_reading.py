import inspect

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import bayescal as bc
from bayescal.cli import app


@pytest.mark.parametrize(
    ("command", "reader"),
    [("aggregate", bc.read_labels), ("calibrate", bc.read_scores), ("rank", bc.read_comparisons)],
)
def test_every_keyword_of_a_reader_is_a_flag_of_its_command(command, reader):
    flags = {parameter.name for parameter in get_command(app).commands[command].params}
    assert set(inspect.signature(reader).parameters) - flags == {"source"}


@pytest.mark.parametrize(("missing", "count"), [("99", 6), ("", 8)])
def test_a_code_is_settled_either_way_by_the_flag(tmp_path, missing, count):
    rows = (f"{n // 2},{n % 2},{score}" for n, score in enumerate([1, 2, 3, 2, 4, 99, 5, 99]))
    (path := tmp_path / "a.csv").write_text("item,rater,score\n" + "\n".join(rows))
    command = ["calibrate", str(path), "--model", "mean"]
    assert CliRunner().invoke(app, command).exit_code
    assert f"{count} scores" in CliRunner().invoke(app, [*command, "--missing", missing]).output
