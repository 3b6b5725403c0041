import os
import subprocess
import sys

from support.checks import ROOT
from turboroom.core.simulation.pool import pods


def test_no_init_file_hides_the_built_modules():
    assert not (ROOT / "services/turboroom/__init__.py").exists()
    assert list((ROOT / "cython_core").rglob("__init__.py")) == []


def test_the_kernels_are_compiled_as_asked():
    assert pods.__file__.endswith(".so")
    assert (os.environ.get("TURBOROOM_CHECKED_BUILD") == "1") == pods.CHECKED_BUILD


def test_each_compiled_module_has_types():
    core = ROOT / "cython_core/turboroom/core"
    assert {path.stem for path in core.rglob("*.pyx")} == {
        path.stem for path in core.rglob("*.pyi")
    }


def test_help_loads_nothing_heavy():
    code = "import sys, turboroom.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"grpc", "numpy", "rich", "opentelemetry", "yaml"}.isdisjoint(loaded)
