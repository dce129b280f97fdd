"""The set-up that `make` does, with scripts in place of the package managers."""

import shutil
import subprocess

import pytest

from support.cases import ROOT


def on_a_machine_with(tmp_path, programs, *command):
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "sh").symlink_to("/bin/sh")
    options = {"capture_output": True, "text": True, "cwd": ROOT}
    return subprocess.run(command, env={"PATH": str(tmp_path)}, **options)


@pytest.mark.parametrize(
    ("programs", "status", "said"),
    [
        ({"brew": 'echo brew "$@"'}, 0, "brew install ffmpeg espeak-ng\n"),
        ({"brew": 'echo brew "$@"', "ffmpeg": ""}, 0, "brew install espeak-ng\n"),
        ({"apt-get": 'echo "$@"', "id": "echo 0", "cc": ""}, 0, "recommends ffmpeg espeak-ng\n"),
        ({"apt-get": "", "id": "echo 501", "sudo": "exit 1"}, 2, "Run this, then make again"),
        ({}, 2, "your package manager, then make again: ffmpeg espeak-ng"),
    ],
)
def test_missing_programs_are_installed_or_named(tmp_path, programs, status, said):
    done = on_a_machine_with(tmp_path, programs, "/bin/sh", "scripts/system-packages.sh")
    assert (done.returncode, said in done.stdout + done.stderr) == (status, True)


def test_make_passes_over_a_python_that_is_too_old(tmp_path):
    programs = {"python3": "exit 1", "python3.12": ""}
    done = on_a_machine_with(tmp_path, programs, shutil.which("make"), "-nB", ".venv/.installed")
    assert "python3.12 -m venv" in done.stdout
