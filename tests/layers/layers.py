#!/usr/bin/env python3
"""Checks that every #include follows the arrows in docs/architecture.md.

layers.py            checks the source tree
layers.py planted    checks the check, on a copy of the tree with one wrong include at a time
"""
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]

# A module may include the public headers of those before it, and no other header of theirs.
MODULES = ["tuple", "runtime", "operators", "examples"]

# A folder of runtime/ may include those in earlier rows. "" is the files at the top.
RUNTIME_LAYERS = [
    [""],
    ["plan", "transport"],
    ["metrics"],
    ["storage"],
    ["worker"],
    ["coordinator"],
    ["monitor"],
    ["cluster", "embedded"],
    ["cli"],
]
RUNTIME_RANK = {folder: rank for rank, row in enumerate(RUNTIME_LAYERS) for folder in row}

# `sleet new` copies this file out, so it is a user's program.
STARTER = Path("runtime/cli/command/starter.c")

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def folder_of(path, depth=1):
    """The name of the path's folder at this depth, or "" if the file lies above that."""
    folders = path.parent.parts
    return folders[depth] if depth < len(folders) else ""


def is_public(path):
    return folder_of(path) == "include"


def may_include(source, header):
    module, other = "examples" if source == STARTER else source.parts[0], header.parts[0]
    if other not in MODULES:
        return False
    if is_public(header):
        return MODULES.index(other) <= MODULES.index(module)
    if is_public(source) or module != other:
        return False

    own, used = folder_of(source), folder_of(header)
    if module == "runtime" and own != used:
        return {own, used} <= RUNTIME_RANK.keys() and RUNTIME_RANK[used] < RUNTIME_RANK[own]
    if own == used == "connectors":
        return folder_of(header, 2) in ("", folder_of(source, 2))
    return own == used or (own in ("connectors", "program") and used == "formats")


def resolve(root, source, name):
    """The tree's file that `source` means by `name`, or None for a system or generated header."""
    for folder in [source.parent, Path(), *(Path(module, "include") for module in MODULES)]:
        if (root / folder / name).is_file():
            return Path(os.path.normpath(folder / name))
    return None


def violations(root):
    for module in MODULES:
        for path in sorted((root / module).rglob("*")):
            if path.suffix not in (".c", ".cpp", ".h"):
                continue
            source = path.relative_to(root)
            for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
                match = INCLUDE.match(line)
                header = match and resolve(root, source, match[1])
                if header and not may_include(source, header):
                    yield f"{source}:{number}: may not include {header}"


PLANTED = [
    ("tuple", "<sleet/context.h>"),
    ("runtime", '"runtime/plan/plan.h"'),
    ("runtime/plan", '"runtime/transport/transport.h"'),
    ("runtime/storage", '"../worker/worker.h"'),
    ("runtime/worker", '"runtime/monitor/view.h"'),
    ("runtime/worker", "<sleet/dedup.h>"),
    ("runtime/embedded", "<runtime/cluster/launch.h>"),
    ("runtime/unlisted", '"runtime/plan/plan.h"'),
    ("runtime/include/sleet", '"runtime/log.h"'),
    ("runtime/cli", '"tests/support/check.h"'),
    ("operators/dedup", '"runtime/log.h"'),
    ("operators/window", '"operators/merge/merger.h"'),
    ("operators/formats", '"operators/connectors/feed.h"'),
    ("operators/connectors/mqtt", '"operators/connectors/sql/sql.h"'),
    ("examples/ingest", '"operators/merge/merger.h"'),
]


def missed_plants():
    with tempfile.TemporaryDirectory() as copy:
        root = Path(copy)
        for folder in [*MODULES, "tests/support"]:
            shutil.copytree(SOURCE / folder, root / folder)
        for folder, name in PLANTED:
            planted = root / folder / "planted.h"
            planted.parent.mkdir(exist_ok=True)
            planted.write_text(f"#include {name}\n")
            if not any(found.startswith(f"{folder}/planted.h:1:") for found in violations(root)):
                yield f"{folder}: #include {name} was not caught"
            planted.unlink()


if __name__ == "__main__":
    faults = list(missed_plants() if sys.argv[1:] == ["planted"] else violations(SOURCE))
    sys.exit("\n".join(faults) or None)
