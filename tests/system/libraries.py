"""Builds small libraries in the current folder, and finds Debian's."""

import sysconfig
from pathlib import Path

import pytest
from harness import output_of, tool

SYSTEM = Path("/usr/lib") / str(sysconfig.get_config_var("MULTIARCH"))
PACKAGES = {
    "libjemalloc.so.2": "libjemalloc2",
    "libjemalloc_pic.a": "libjemalloc-dev",
    "libmimalloc.so.2": "libmimalloc-dev",
    "libtcmalloc_minimal.so.4": "libgoogle-perftools-dev",
    "libopenblas.so.0": "libopenblas-dev",
    "blas/libblas.so.3": "libblas3",
    "openblas-pthread/libblas.so.3": "libopenblas-dev",
    "libgomp.so.1": "libgomp1",
    "libomp.so.5": "libomp-dev",
}


def debian(name):
    if not (SYSTEM / name).exists():
        pytest.skip(f"{name} is missing: apt-get install {PACKAGES[name]}")
    return SYSTEM / name


def executable(name, source, *flags, language="c"):
    path = Path(name).absolute()
    path.parent.mkdir(exist_ok=True)
    compiler = tool("gcc", "gcc") if language == "c" else tool("g++", "g++")
    output_of(compiler, "-o", path, "-fPIC", "-fno-builtin", "-x", language, "-", "-xnone", "-Wl,--no-as-needed",
              *flags, input=source)
    return path


def library(name, source="int unused;", *flags, language="c"):
    return executable(name, source, "-shared", f"-Wl,-soname,{Path(name).name}", *flags, language=language)


def caller(name, function, *flags):
    """A library whose function `call` calls another."""
    return library(name, f"int {function}(void); int call(void) {{ return {function}(); }}", *flags)


def with_static_tls(name, size, alignment=1):
    attributes = f'__attribute__((tls_model("initial-exec"), aligned({alignment})))'
    return library(name, f"static __thread char block[{size}] {attributes}; char *address(void) {{ return block; }}")
