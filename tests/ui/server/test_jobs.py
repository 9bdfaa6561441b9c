"""Background jobs in subprocesses."""

import os
import time

import psutil
import pytest

from ecpc_ui.server import jobs
from ecpc_ui.server.jobs import Job
from tests.support.job_functions import convert_to_upper, exit_process, raise_input_error, report_pid_and_sleep

CONTENT = bytes(range(256)) * 4000


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start_sleeping_job():
    job = Job(report_pid_and_sleep, b"")
    wait_until(lambda: job.details)
    return job


@pytest.fixture(scope="module")
def finished_job():
    job = Job(convert_to_upper, CONTENT, {"steps": 2})
    assert job.wait(60)
    return job


def test_job_returns_result_bytes(finished_job):
    assert (finished_job.is_running, finished_job.result, finished_job.error_message) == (False, CONTENT.upper(), "")


def test_job_reports_progress(finished_job):
    assert (finished_job.stage, finished_job.fraction) == ("Converting", 0.5)


def test_job_runs_at_low_priority(finished_job):
    assert finished_job.details == {"niceness": min(os.nice(0) + 10, 19)}


@pytest.mark.parametrize(
    ("function", "expected"), [(raise_input_error, "The content is invalid."), (exit_process, "stopped unexpectedly")]
)
def test_failed_job_has_error_message(function, expected):
    job = Job(function, b"")
    assert job.wait(60)
    assert job.result is None
    assert expected in job.error_message


def test_stop_kills_process():
    job = start_sleeping_job()
    job.stop()
    wait_until(lambda: not psutil.pid_exists(job.details["pid"]))
    assert job.error_message == jobs.STOPPED


def test_garbage_collected_job_kills_process():
    pid = start_sleeping_job().details["pid"]
    wait_until(lambda: not psutil.pid_exists(pid), timeout=30)


def test_job_stops_at_timeout():
    job = Job(report_pid_and_sleep, b"", timeout=0.1)
    assert job.wait(60)
    assert "took more than" in job.error_message


def test_job_waits_for_free_slot():
    running_jobs = [start_sleeping_job() for _ in range(jobs.MAX_CONCURRENT_JOBS)]
    queued_job = Job(convert_to_upper, b"a")
    wait_until(lambda: queued_job.stage == jobs.WAITING)
    running_jobs.clear()
    assert queued_job.wait(60)
    assert queued_job.result == b"A"
