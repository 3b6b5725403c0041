"""Builds the protobuf stubs and the Cython modules straight into the wheel.

Editable installs get them too, so the work tree never holds a generated file.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from Cython.Build import cythonize
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension

CORE = Path("cython_core/turboroom/core")
POOL = CORE / "simulation/pool"

# The checked build turns a bad index into an IndexError, and a signed overflow into a trap.
CHECKED = os.environ.get("TURBOROOM_CHECKED_BUILD") == "1"
CHECKED_FLAGS = ["-O1", "-fno-wrapv", "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
RELEASE_FLAGS = ["-O3", "-g0"]


def generate_stubs(out: Path) -> None:
    shutil.copytree("protos/turboroom", out / "turboroom")
    outputs = [f"--{kind}_out={out}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")]
    protos = sorted(Path("protos").rglob("*.proto"))
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-Iprotos"]
    # protoc finds the mypy plugins on PATH, which lacks them without build isolation.
    path = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    subprocess.run([*protoc, *outputs, *protos], check=True, env=os.environ | {"PATH": path})
    (out / "turboroom/api/py.typed").touch()


def extension(module: Path, source: Path, *flags: str) -> Extension:
    return Extension(
        ".".join(module.relative_to("cython_core").parts),
        [str(source)],
        include_dirs=[str(POOL)],
        define_macros=[("TURBOROOM_CHECKED", str(int(CHECKED)))],
        extra_compile_args=[*(CHECKED_FLAGS if CHECKED else RELEASE_FLAGS), *flags],
    )


def lane_kernels(scratch: Path) -> Iterator[Extension]:
    """One module for each lane width and instruction set. The choice is made at run time."""
    paths = {"portable": []} | ({"avx2": ["-mavx2"]} if platform.machine() == "x86_64" else {})
    for path, flags in paths.items():
        for bits in (16, 32):
            name = f"lanes_{path}_{bits}"
            source = Path(shutil.copy(POOL / "lanes.pyx", scratch / f"{name}.pyx"))
            yield extension(POOL / name, source, f"-DLANE_BITS={bits}", *flags)


def compile_modules(out: Path, scratch: Path) -> None:
    sources = [source for source in sorted(CORE.rglob("*.pyx")) if source.stem != "lanes"]
    extensions = [
        *(extension(source.with_suffix(""), source) for source in sources),
        *lane_kernels(scratch),
        # Cython's support code, compiled once instead of into every module.
        extension(CORE / "_shared", scratch / "_shared.c", "-O1"),
    ]
    directives = {
        "language_level": 3,
        "auto_pickle": False,
        "cdivision": True,
        "wraparound": False,
        "boundscheck": CHECKED,
        "initializedcheck": CHECKED,
    }
    modules = cythonize(
        extensions,
        build_dir=str(scratch),
        include_path=["cython_core"],
        compiler_directives=directives,
        shared_utility_qualified_name="turboroom.core._shared",
    )
    build = Distribution({"ext_modules": modules}).get_command_obj("build_ext")
    build.build_lib, build.build_temp, build.parallel = str(out), str(scratch), os.cpu_count()
    build.ensure_finalized()
    build.run()


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="turboroom-build-"))
        out = self.scratch / "out"
        generate_stubs(out)
        compile_modules(out, self.scratch)
        build_data.update(
            pure_python=False, infer_tag=True, force_include={str(out / "turboroom"): "turboroom"}
        )

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.scratch)
