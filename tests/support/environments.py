"""Clean Python environments, for the tests that install npuc as a user would."""

import os
import subprocess
import sys


def run_clean(*command, cwd=None):
    """The output of a command that must succeed, run with no trace of the tests' environment."""
    inherited = ("PYTHONPATH", "VIRTUAL_ENV", "MAKEFLAGS", "MAKELEVEL", "VENV")
    environment = {key: value for key, value in os.environ.items() if key not in inherited}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def clean_environment(folder, *requirements):
    """Make an environment in `folder`, install into it, and give the folder of its programs."""
    run_clean(sys.executable, "-m", "venv", folder)
    run_clean(folder / "bin" / "pip", "install", "--quiet", *requirements)
    return folder / "bin"
