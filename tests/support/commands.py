"""Running the command line, in this process or in one of its own."""

import json
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from avdialog.cli import app
from support.cases import ROOT
from support.server import free_port


def cli(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


def command(*arguments):
    return [sys.executable, "-m", "avdialog", *map(str, arguments)]


def process(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def accelerate(count, *arguments, config="multi_gpu", more=()):
    program = Path(sys.executable).with_name("accelerate")
    options = ["--config_file", ROOT / "runners" / "accelerate" / f"{config}.yaml", *more]
    options += ["--num_processes", count]
    options += [] if more else ["--main_process_port", free_port()]
    return [
        str(each)
        for each in (program, "launch", *options, ROOT / "runners" / "launch.py", *arguments)
    ]


def journal(folder):
    """Every whole line in a folder of journals."""
    texts = (path.read_text() for path in sorted(folder.glob("*.jsonl")))
    return [json.loads(line) for text in texts for line in text.split("\n")[:-1]]


def model_file(path, model="openai:m", **settings):
    lines = [
        f"{name} = {json.dumps(value)}" for name, value in {"model": model, **settings}.items()
    ]
    path.write_text("\n".join(lines))
    return path
