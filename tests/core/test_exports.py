import dataclasses
import inspect
import subprocess
import sys

import ecpc_core


def test_dir_lists_exports():
    assert {"Predictor", "Calibration", "load_predictor"} <= set(dir(ecpc_core))


def test_exports_import_neither_torch_nor_pandas():
    script = (
        "import sys; from ecpc_core import Calibration, load_predictor; print({'torch', 'pandas'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_signatures_of_exported_functions_resolve():
    exports = [getattr(ecpc_core, name) for name in ecpc_core.__all__]
    callables = [export for export in exports if inspect.isfunction(export) or dataclasses.is_dataclass(export)]
    assert all(inspect.signature(export).parameters for export in callables)
