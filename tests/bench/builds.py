"""Builds the programs that are measured."""

import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
RELEASE = "52f0aa9"


def run(*command):
    subprocess.run(command, stdout=sys.stderr, check=True)


def optimised(source, build, options, targets):
    run("cmake", "-S", source, "-B", build, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", *options)
    run("cmake", "--build", build, "--target", *targets)
    return build


def checkout():
    run(SOURCE / "cmake/packages.sh", "test")
    return optimised(SOURCE, SOURCE / "build/release", ["-DSLEET_BUILD_TESTS=ON"],
                     ["sleet-ingest", "tests/bench/all"])


def release():
    """The released commit, from the checkout's history."""
    source = SOURCE / "build" / RELEASE
    source.mkdir(parents=True, exist_ok=True)
    archive = source.with_suffix(".tar")
    run("git", "-C", SOURCE, "archive", "--output", archive, RELEASE)
    run("tar", "-xf", archive, "-C", source)
    archive.unlink()
    return optimised(source, source / "build", [], ["sleet-ingest"])


def single_file(source, program):
    compiler = "cc" if source.suffix == ".c" else "c++"
    run(compiler, "-O3", "-march=native", source, "-o", program, "-lsqlite3", "-lm")
