"""Turns a public program into a script that the probe can time: see probe.py."""

import json
import re
from pathlib import Path

from benchmarks.public.programs import Program


def _text_of(path: Path) -> str:
    text = path.read_text()
    if path.suffix != ".ipynb":
        return text
    cells = ["".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    return re.sub(r"(?m)^[%!].*", "", "\n".join(cells))


def script_for(program: Program, size: str, repos: Path) -> str:
    """The lines keep their numbers. Raises ValueError if the checkout is absent, or at another commit."""
    repo, commit = program.repo.split("@")
    root = repos / repo.split("/")[1]
    path, edits = root / program.file, getattr(program, size)
    if not path.exists():
        raise ValueError(f"{path} is absent: check out {repo} at {commit}")
    folders = [str(path if program.driver else path.parent), str(root)]
    head = f"import _probe, sys as _sys; _sys.path += {folders}"
    if program.driver:
        return "; ".join([head, *(f"{name} = {value}" for name, value in edits)]) + program.driver

    def before(line: str) -> str:
        return rf"(?m)^([ \t]*)(?={re.escape(line)})"

    def literal(replacement: str) -> str:
        return replacement.replace("\\", r"\\")

    changes = [
        (r"(?m)^([^#\n]*?)(?<!\w)" + re.escape(old) + r"(?![\d.])", r"\g<1>" + literal(new))
        for old, new in program.edits + edits
    ]
    if program.loop.startswith("for"):
        changes.append((before(program.loop) + r"(for \w+ in )(.*):", r"\1\2_probe.steps(\3):"))
    elif program.loop:
        changes.append((before(program.loop) + "while (.*):", r"\1while _probe.step(\2):"))
    if program.begin:
        changes.append((before(program.begin), r"\1_probe.begin(); "))
    finish = f"_probe.finish({program.results})"
    if program.stop:
        changes.append((before(program.stop), rf"\1{finish}; "))
    changes.append((r"(?m)^(?=(import|from) (?!__future__))", literal(head) + "; "))

    text = _text_of(path)
    for pattern, replacement in changes:
        text, found = re.subn(pattern, replacement, text, count=1)
        if not found:
            raise ValueError(f"{path} has no {pattern!r}: is it at commit {commit}?")
    return f"{text}\n{finish}\n"
