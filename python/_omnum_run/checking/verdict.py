"""Runs a program on omnum and on NumPy, and says whether its output, globals and files agree."""

import random
import re
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator

from _omnum_run.checking import files
from _omnum_run.checking.comparison import Finding, Kind, compare
from _omnum_run.checking.conditions import POISONS
from _omnum_run.checking.runs import Input, Run

AGREES, DIFFERS, CANNOT_TELL = range(3)
_MOST_NAMED = 8
_SPEAKS_OF_TIME = re.compile(
    r"time|elapsed|took|duration|second|speed|/s\b|\d ?(s|ms|us|µs|sec|min)\b|\d:\d\d", re.IGNORECASE
)


def _of_globals(plain: Run, ours: Run, probes: list[Run]) -> Iterator[Finding]:
    failed = plain.facts["failed"] | ours.facts["failed"]
    for label, (name, *_) in (plain.facts["places"] | ours.facts["places"]).items():
        if name not in failed and "*" not in failed:
            expected, got, *others = (run.global_part(label) for run in (plain, ours, *probes))
            yield from compare(f"global {label}", expected, got, others)
    for label, kind in (plain.facts["left_out"] | ours.facts["left_out"]).items():
        yield Finding(Kind.LEFT_OUT, f"global {label}", f"a {kind}")
    for name, why in failed.items():
        yield Finding(Kind.UNSURE, "every global" if name == "*" else name, f"could not be saved ({why})")


def _of_files(plain: Run, ours: Run, probes: list[Run]) -> Iterator[Finding]:
    for name in plain.files | ours.files:
        if name not in plain.files or name not in ours.files:
            # Its name may hold the time, or the next run may have read it instead.
            yield Finding(Kind.UNSURE, f"file {name}", "was written in only one of the runs")
        elif files.digest_of(plain.files[name]) != files.digest_of(ours.files[name]):
            expected, got, *others = (
                files.parts_in(name, run.files[name]) if name in run.files else {}
                for run in (plain, ours, *probes)
            )
            for label in expected | got:
                yield from compare(
                    f"file {label}", expected.get(label), got.get(label), [each.get(label) for each in others]
                )


def _findings(plain: Run, ours: Run, probes: list[Run]) -> list[Finding]:
    """The gravest first."""
    found = [Finding(Kind.DIFFERS, "the exit status", f"is {ours.status}, not {plain.status}")] * (
        ours.status != plain.status
    )
    found += compare("the output", plain.output, ours.output, [each.output for each in probes])
    found += [*_of_globals(plain, ours, probes), *_of_files(plain, ours, probes)]
    return sorted(found, key=lambda each: -each.kind)


def _listed(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED:,} more" * (
        len(names) > _MOST_NAMED
    )


def _first_of(findings: list[Finding]) -> str:
    others = f" Also: {_listed(each.where for each in findings[1:])}." * (len(findings) > 1)
    return f"{findings[0].where} {findings[0].text}.{others}"


def _heeding_unsteady(findings: list[Finding], unsteady: list[Finding]) -> list[Finding]:
    """What differs between two plain runs on NumPy can't be compared. No matter, if it is a time."""
    places = {each.where for each in unsteady if each.kind >= Kind.UNSURE}

    def judged(finding: Finding) -> Finding:
        if finding.where not in places or finding.kind < Kind.UNSURE:
            return finding
        if _SPEAKS_OF_TIME.search(f"{finding.where} {finding.text}"):
            return Finding(Kind.LEFT_OUT, finding.where, "a time")
        return finding._replace(kind=Kind.UNSURE)

    return list(map(judged, findings))


def _verdict(plain: Run, findings: list[Finding]) -> tuple[int, str]:
    left_out, residuals, unsure, differences = (
        [each for each in findings if each.kind == kind] for kind in Kind
    )
    skipped = {each.where for each in left_out if each.text == "a time"}
    names = [name for label, (name, *_) in plain.facts["places"].items() if f"global {label}" not in skipped]
    lines = len(plain.output.splitlines()) - sum(each.endswith("of the output") for each in skipped)
    compared = [f"{lines:,} line{'s' * (lines > 1)} of output"] * (lines > 0)
    compared += [
        f"{what} {_listed(each)}" for what, each in (("globals", names), ("files", list(plain.files))) if each
    ]
    account = f"\nCompared: {'; '.join(compared)}." * bool(compared)
    account += f"\nOnly rounding error, in both: {_listed(each.where for each in residuals)}." * bool(
        residuals
    )
    account += (
        f"\nLeft out: {_listed([*(f'{each.where} ({each.text})' for each in left_out), 'standard error'])}."
    )
    if differences:
        in_doubt = f"\nIn doubt: {_listed(each.where for each in unsure)}." * bool(unsure)
        return (
            DIFFERS,
            f"They DIFFER: on omnum {_first_of(differences)}\nPlease report it.{in_doubt}{account}",
        )
    if unsure:
        why = "That happens where results are chaotic, or depend on something that changes from run to run."
        return (
            CANNOT_TELL,
            f"It can't be told: on omnum {_first_of(unsure)}\n{why} Nothing else differs.{account}",
        )
    if not compared:
        return CANNOT_TELL, f"There is nothing to compare: no output, no global value and no file.{account}"
    return AGREES, f"They agree within rounding, in what was compared.{account}"


def _say(text: str) -> None:
    print(f"omnum: {text}", file=sys.stderr, flush=True)


def check(on_numpy: list[str], on_omnum: list[str], environment: dict[str, str]) -> int:
    """Takes the two commands, and gives the exit status."""
    _say(
        "The program runs twice, on omnum and then on NumPy. If the two differ, it runs on NumPy up to "
        "three more times. What its Python code does to files is undone between the runs."
    )
    # Many formats of files take their date from that variable.
    environment = (
        {"PYTHONHASHSEED": "0", "SOURCE_DATE_EPOCH": str(int(time.time()))}
        | environment
        | {"OMNUM_DISABLE": "0"}
    )
    plainly = environment | {"OMNUM_DISABLE": "1", "OMNUM_RUN_PREFIX": "", "OMNUM_RUN_PROFILE": ""}
    conditions, given = {"seed": random.getrandbits(63), "readings": {}, "probe": None}, Input()
    with tempfile.TemporaryDirectory() as folder:
        ours = Run(on_omnum, environment, conditions, folder, given)
        print(ours.output, end="", flush=True)
        ours.journal.undo()

        def run_plainly(probe: int | None = None) -> Run:
            return Run(
                on_numpy,
                plainly,
                conditions | {"readings": ours.facts["readings"], "probe": probe},
                folder,
                given,
            )

        if (plain := run_plainly()).status != 0:
            _say(f"The program fails on NumPy itself, with status {plain.status}.")
            return CANNOT_TELL
        probes: list[Run] = []
        findings = _findings(plain, ours, probes)
        while (
            ours.status == 0 and len(probes) < len(POISONS) and findings and findings[0].kind == Kind.DIFFERS
        ):
            (probes or [plain])[-1].journal.undo()
            probes.append(run_plainly(len(probes)))
            # One that has failed, perhaps at an assertion of exact results, shows nothing.
            findings = _findings(plain, ours, [each if each.status == 0 else plain for each in probes])
        if probes:
            # The files must not stay as a probe has left them.
            probes[-1].journal.undo()
            findings = _heeding_unsteady(findings, _findings(plain, run_plainly(), []))
        status, text = _verdict(plain, findings)
    gain = plain.seconds / ours.seconds
    _say(f"{text}\n  NumPy: {plain.costs()}\n  omnum: {ours.costs()}, {gain:.2f}x as fast")
    return status
