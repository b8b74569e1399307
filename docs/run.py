"""Run a page's examples, and store their outputs in it: ``python docs/run.py PAGE ...``.

The Python blocks of a page share their names. A guide's ``bayescal`` commands are run as well.
A ``text`` block directly after an example holds what it prints.
"""

import io
import re
import shlex
import sys
import tempfile
import textwrap
from contextlib import chdir, redirect_stdout
from pathlib import Path

from typer.testing import CliRunner

from bayescal.cli import app

_WIDTH = 110
_EXAMPLE = re.compile(r"^(```(python|sh)\n(.*?)^```\n)(\n```text\n.*?^```\n)?", re.S | re.M)


def execute(page):
    """Run the examples in the current folder, and return the page with fresh outputs."""
    names = {"__name__": "__main__"}

    def refreshed(match):
        block, language, code, output = match.groups()
        with redirect_stdout(io.StringIO()) as printed:
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
            elif page.parent.name == "guides":
                run_commands(code)
        lines = [
            part
            for line in printed.getvalue().strip("\n").splitlines()
            for part in textwrap.wrap(line, _WIDTH) or [""]
        ]
        if output and lines:
            return block + "\n".join(["", "```text", *lines, "```\n"])
        return match[0]

    return _EXAMPLE.sub(refreshed, page.read_text("utf-8"))


def run_commands(code):
    """Run the ``bayescal`` commands in a block of shell code."""
    for command in re.findall(r"^bayescal (.*)", code.replace("\\\n", ""), re.M):
        arguments = shlex.split(command, comments=True)
        result = CliRunner().invoke(app, arguments, env={"COLUMNS": "100"}, catch_exceptions=False)
        if result.exit_code:
            raise RuntimeError(result.output)
        print(result.output, end="")


if __name__ == "__main__":
    for path in (Path(name).resolve() for name in sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            text = execute(path)
        path.write_text(text, "utf-8")
