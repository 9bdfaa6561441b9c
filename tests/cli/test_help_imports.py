"""``--help`` must not pay for heavy imports."""

import subprocess
import sys

import pytest

from ecpc_cli import COMMANDS


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_imports_no_heavy_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "ecpc_cli", *command.split(), "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "usage: ecpc" in result.stdout
    assert not modules & {"torch", "streamlit", "pandas", "scipy", "sklearn"}
