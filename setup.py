"""Builds the two native libraries. Neither needs TensorFlow or Python's headers."""

import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from typing import Any

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

SOURCES = "tfdata_kit/native/cc"
FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-Wall", "-Wextra"]
if os.environ.get("TFDATA_KIT_WERROR"):
    FLAGS.append("-Werror")

if sys.platform == "darwin":
    FLAGS.append("-mmacosx-version-min=13.3")  # For floating-point to_chars.
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g1"]
if os.environ.get("TFDATA_KIT_SANITIZE") == "fuzz":  # With Clang, and atheris's runtime.
    SANITIZERS += ["-fsanitize=fuzzer-no-link", "-fno-sanitize=vptr,function"]
LINK_FLAGS = SANITIZERS if os.environ.get("TFDATA_KIT_SANITIZE") else []

COMPILER_PROBE = b"""
#include <charconv>
int main() { char s[9]; std::to_chars(s, s + 9, 1.0); }
"""
NO_COMPILER = """
tfdata_kit needs a C++17 compiler (GCC 11, Clang 14 or later), and {problem}.
  Debian, Ubuntu:  sudo apt-get install g++
  Fedora, RHEL:    sudo dnf install gcc-c++
  conda:           conda install -c conda-forge cxx-compiler
Set CC and CXX to use a compiler that is installed under another name.
"""


def library(name: str) -> Extension:
    return Extension(
        f"tfdata_kit.native.libtdk_{name}",
        sources=sorted(
            p for d in ("common", name) for p in glob(f"{SOURCES}/{d}/**/*.cc", recursive=True)
        ),
        depends=sorted(glob(f"{SOURCES}/**/*.h", recursive=True)),
        include_dirs=[SOURCES],
        libraries=["dl"] if name == "ops" else [],
        extra_compile_args=FLAGS + LINK_FLAGS,
        extra_link_args=LINK_FLAGS,
        language="c++",
    )


class BuildLibraries(build_ext):
    """Builds plain shared libraries, which ctypes loads on every Python version."""

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + ".so"

    def build_extensions(self) -> None:
        compiler = self.compiler.compiler_cxx
        command = [*compiler, *FLAGS, "-fsyntax-only", "-x", "c++", "-"]
        try:
            subprocess.run(command, input=COMPILER_PROBE, capture_output=True, check=True)
        except OSError:
            sys.exit(NO_COMPILER.format(problem=f"'{compiler[0]}' was not found"))
        except subprocess.CalledProcessError as error:
            detail = error.stderr.decode(errors="replace")
            sys.exit(detail + NO_COMPILER.format(problem=f"'{compiler[0]}' is not one"))
        self.compiler.compile = compile_in_parallel(self.compiler.compile)
        super().build_extensions()


def compile_in_parallel(compile_files: Callable[..., list[str]]) -> Callable[..., list[str]]:
    """setuptools would compile one file at a time, and the shared ones once for each library."""
    objects: dict[str, str] = {}

    def compile_all(sources: list[str], **options: Any) -> list[str]:
        new = [source for source in sources if source not in objects]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = pool.map(lambda source: compile_files([source], **options)[0], new)
            objects.update(zip(new, results, strict=True))
        return [objects[source] for source in sources]

    return compile_all


class AnyPythonWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    ext_modules=[library("core"), library("ops")],
    cmdclass={"build_ext": BuildLibraries, "bdist_wheel": AnyPythonWheel},
)
