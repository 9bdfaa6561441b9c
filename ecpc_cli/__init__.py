"""The ``ecpc`` command. Each subcommand is a module with ``add_arguments(parser)`` and ``run_command(arguments)``.

Those modules defer heavy imports to ``run_command``, to keep ``--help`` fast.
"""

import argparse
import io
import signal
import sys
import threading
import warnings
from importlib import import_module

from ecpc_core import __version__
from ecpc_core.errors import InputError, SmallCalibrationWarning

COMMANDS = {
    "app": "open the app in a browser",
    "train": "train and calibrate a model, and save its checkpoint",
    "evaluate": "measure a model's coverage and set sizes on its test set",
    "predict": "compute prediction sets for images, or for the rows of a table",
    "calibrate": "turn any model's probabilities into prediction sets, and check their coverage",
    "reproduce": "rerun the paper's experiments",
}


def main(argv: list[str] | None = None) -> int:
    """Run a command. Return 0 on success, 2 for invalid input or an I/O error, and 130 if interrupted."""
    # Redirected output on Windows would otherwise be in a code page that has no α.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    tokens = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="ecpc", description="Interactive evidential conformal prediction.")
    parser.add_argument("--version", action="version", version=f"ecpc {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if tokens[:1] == [name]:
            import_module(f"{__name__}.{name}").add_arguments(subparser)
    arguments = parser.parse_args(tokens)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as on SIGINT
    try:
        # The commands print this warning's text in their summaries.
        with warnings.catch_warnings(action="ignore", category=SmallCalibrationWarning):
            warnings.filterwarnings("ignore", module=r"PIL\.")  # large images and corrupt metadata
            import_module(f"{__name__}.{arguments.command}").run_command(arguments)
    except (InputError, OSError) as error:
        print(f"ecpc {arguments.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
