"""Lazy imports. Each test runs in a subprocess, whose ``sys.modules`` starts empty."""

import subprocess
import sys


def run_python(code):
    subprocess.run([sys.executable, "-c", code], check=True)


def test_array_methods_import_neither_sklearn_nor_scipy():
    run_python("""
import sys
import ecpc_core.metrics
from ecpc_core.conformal import Calibration, RiskControl, SetPrediction, WeightedCalibration, adaptive_conformal, hinge
assert not {"sklearn", "scipy"} & {*sys.modules}
""")


def test_package_imports_neither_torch_nor_ui_libraries():
    run_python("""
import sys
from ecpc_core.conformal import *
assert not {"torch", "streamlit", "plotly"} & {*sys.modules}
""")


def test_function_is_not_shadowed_by_module_of_same_name():
    run_python("""
import ecpc_core.metrics
from ecpc_core.conformal.online_neighbours import online_neighbours as expected
from ecpc_core.conformal import efficiency, online_neighbours
assert online_neighbours is expected and callable(expected) and callable(efficiency)
""")
