#!/usr/bin/env python3
"""docs.py BIN INCLUDE: checks the C and the links in README.md and docs/, and follows the examples.

A block with a main is compiled and linked as it is. Any other is a list of components, definitions
or statements, and sees every public header and the definitions before it on its page.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BIN, INCLUDE = (Path(argument).resolve() for argument in sys.argv[1:])
STRICT = "-std=c11 -Wall -Wextra -Wpedantic -Werror"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
DEFINITION = re.compile(r"^(static|typedef) |^\w+ \**\w+\([^;]*\) \{$", re.M)


def blocks(page):
    """Each fenced block's language, text, and a #line that points the compiler at the page."""
    text = page.read_text()
    for match in FENCE.finditer(text):
        line = text.count("\n", 0, match.start(2)) + 1
        yield match[1], match[2], f'#line {line} "{page}"\n'


def compiles(page):
    headers = ["inttypes.h", *(f"sleet/{h.name}" for h in sorted(INCLUDE.glob("sleet/*.h")))]
    unit = "".join(f"#include <{header}>\n" for header in headers)
    good = True
    for number, (language, code, place) in enumerate(blocks(page)):
        if language != "c":
            continue
        if "int main(" in code:
            Path("whole.c").write_text(place + code)
            flags = {**os.environ, "CFLAGS": f"{STRICT} -O0"}
            good &= subprocess.run([BIN / "sleet", "build", "whole.c"], env=flags).returncode == 0
        elif re.search(r"^\{\.", code, re.M):
            unit += f"const sleet_component block{number}[] = {{\n{place}{code}}};\n"
        elif DEFINITION.search(code):
            unit += place + code
        else:
            unit += f"sleet_status block{number}(sleet_error *err) {{ {{\n{place}{code}"
            unit += "} return SLEET_OK; }\n"
    check = ["cc", *STRICT.split(), "-Wno-unused", "-Wno-unused-parameter", f"-I{INCLUDE}",
             "-fsyntax-only", "-x", "c", "-"]
    return subprocess.run(check, input=unit, text=True).returncode == 0 and good


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)$", prose(page), re.M)}


def dead_links(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page.name}: {path}#{anchor}"


def follow(page):
    """Saves each program under the name in its first line, and runs each command.

    A text block is what the commands before it must print.
    """
    printed = None
    for language, code, place in blocks(page):
        if language == "c" and (name := re.match(r"/\* (\w+\.c)", code)):
            Path(name[1]).write_text(code)
        elif language == "sh":
            printed = subprocess.run(["sh", "-ec", code], check=True, text=True, timeout=300,
                                     stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout
        elif language == "text" and printed != code:
            sys.exit(f"{place}shows:\n{code}but the commands print:\n{printed}")


with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    os.environ.update(PATH=f"{BIN}:{os.environ['PATH']}", SLEET_JOBS_DIR=f"{work}/jobs",
                      STATE_DIRECTORY=f"{work}/state")
    pages = [*SOURCE.glob("README.md"), *sorted(SOURCE.glob("docs/*.md"))]
    if dead := [link for page in pages for link in dead_links(page)]:
        sys.exit("\n".join(["Links that lead nowhere:", *dead]))
    broken = [page.name for page in pages if not compiles(page)]
    if broken:
        sys.exit(f"C that does not compile: {', '.join(broken)}")
    follow(SOURCE / "docs/tutorial.md")
    follow(SOURCE / "docs/keyed-state.md")
