"""The app installed from a wheel, outside the repository."""

import os
import subprocess
import sys
import zipfile

from playwright.sync_api import expect

from ecpc_core.locations import ROOT
from tests.support.browser import open_page, run_app


def test_wheel_serves_app_from_any_directory(page, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    installed = tmp_path / "site-packages"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(installed)
    popen_options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(installed)}}
    print_root = "from ecpc_core.locations import ROOT; print(ROOT)"
    assert str(installed) in subprocess.check_output([sys.executable, "-c", print_root], text=True, **popen_options)

    with run_app(**popen_options) as app:
        open_page(page, f"{app.url}/?source=mnist&digit=0")
        expect(page.get_by_test_id("prediction-set")).to_have_attribute("data-labels", "7")
        expect(page.get_by_test_id("stApp")).to_have_css("background-color", "rgb(247, 246, 242)")
        expect(open_page(page, f"{app.url}/paper").get_by_test_id("panel")).to_have_attribute("data-failed", "false")
