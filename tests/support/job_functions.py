"""Job functions for tests. The worker process imports them, so this module avoids heavy imports."""

import os
import time

from ecpc_core.errors import InputError


def convert_to_upper(content, progress, steps=1):
    print("Library output must not corrupt the reply stream.")
    for step in range(steps):
        progress("Converting", step / steps, niceness=os.nice(0))
        time.sleep(0.05)
    return content.upper()


def raise_input_error(content, progress):
    raise InputError("The content is invalid.")


def exit_process(content, progress):
    os._exit(1)


def report_pid_and_sleep(content, progress):
    progress("Sleeping", 0.5, pid=os.getpid())
    time.sleep(60)
