"""`omnum run`: runs the program, with startup/sitecustomize.py on the path of each interpreter that follows.

A script that comes with no options runs in this interpreter, since to start another takes a sixth as long as
to import NumPy. Any other program gets a new one.

The words are read by hand. argparse is slow to import, and would take the program's options for ours.
"""

import os
import sys

from _omnum_run import may_test_types, system

_HERE = os.path.dirname(__file__)


class Command:
    """The words after `omnum run`."""

    def __init__(self, words: list[str]) -> None:
        self.own: dict[str, list[str]] = {"--include": [], "--exclude": [], "--trace": [], "--device": []}
        self.is_profiled = self.is_checked = False
        self.options: list[str] = []  # Python's
        # The script, or -m or -c and its value; and then the program's own arguments.
        self.program = list(words)
        while self.program and self.program[0].startswith("-") and self.program[0] not in ("-", "-m", "-c"):
            word = self.program.pop(0)
            if word == "--":
                break
            self._take_long(word) if word.startswith("--") else self._take_letters(word[1:])

    def _value_for(self, name: str) -> str:
        if not self.program:
            raise ValueError(f"{name} needs a value")
        return self.program.pop(0)

    def _take_long(self, word: str) -> None:
        name, has_value, value = word.partition("=")
        if word == "--profile":
            self.is_profiled = True
        elif word == "--check":
            self.is_checked = True
        elif name in self.own:
            self.own[name].append(value if has_value else self._value_for(name))
        elif word == "--check-hash-based-pycs":
            self.options += [word, self._value_for(word)]
        else:
            raise LookupError(word)

    def _take_letters(self, letters: str) -> None:
        for place, letter in enumerate(letters):
            rest = letters[place + 1 :]
            if letter in "mc":
                self.program[:0] = ["-" + letter, rest] if rest else ["-" + letter]
                return
            if letter in "XW":
                self.options += ["-" + letter, rest or self._value_for("-" + letter)]
                return
            if letter in "EIS":
                raise ValueError(f"Python's -{letter} would keep omnum out: use `import omnum as np`")
            if letter in "h?":
                raise LookupError("--help")
            self.options.append("-" + letter)


def _environment(command: Command) -> dict[str, str]:
    startup = os.path.join(_HERE, "startup")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")])),
        "OMNUM_RUN_PREFIX": sys.prefix,
    }
    if command.is_profiled or command.own["--trace"]:
        trace = os.path.abspath(["omnum-trace.json", *command.own["--trace"]][-1])
        if os.path.isdir(trace) or not os.access(
            trace if os.path.exists(trace) else os.path.dirname(trace), os.W_OK
        ):
            raise ValueError(f"can't write {trace}: name another file with --trace")
        environment["OMNUM_RUN_PROFILE"] = trace
    return environment


def _choose_device(command: Command) -> None:
    """Sets OMNUM_DEVICE. A bad one is refused here, which leaves nothing open in the program."""
    for device in command.own["--device"]:
        os.environ["OMNUM_DEVICE"] = device
    family, _, number = (os.environ.get("OMNUM_DEVICE") or "auto").partition(":")
    # To open a GPU twice takes long, so the variable's is only checked if it is misspelt.
    trusted = ("auto", "cpu") if command.own["--device"] else ("auto", "cpu", "gpu", "cuda", "hip", "opencl")
    if family not in trusted or not (number or "0").isdigit():
        import omnum

        omnum.use(os.environ["OMNUM_DEVICE"])


def _choose_packages(command: Command) -> None:
    """Adds to OMNUM_INCLUDE and OMNUM_EXCLUDE. Those serve many programs, so their own names go unchecked."""
    if not command.own["--include"] and not command.own["--exclude"]:
        return
    from _omnum_run import choices, packages

    included, excluded = (
        packages.names_in(" ".join(command.own[each])) for each in ("--include", "--exclude")
    )
    is_script = command.program[0] not in ("-", "-m", "-c")
    choices.check(
        included, excluded, os.path.dirname(os.path.realpath(command.program[0])) if is_script else ""
    )
    for variable, names, others in (
        ("OMNUM_INCLUDE", included, excluded),
        ("OMNUM_EXCLUDE", excluded, included),
    ):
        earlier = [each for each in packages.names_in(os.environ.get(variable, "")) if each not in others]
        os.environ[variable] = " ".join(earlier + names)


def _may_be_rewritten(source: bytes) -> bool:
    has_loops = (b"for " in source or b"while" in source) and (b"numpy" in source or b"omnum" in source)
    return has_loops or may_test_types(source)


def _source_of(program: list[str]) -> bytes | None:
    """None for a program that only the interpreter itself can run."""
    if program[0] == "-c":
        return os.fsencode(program[1]) if len(program) > 1 else None
    # A pipe could be read only once.
    if not os.path.isfile(program[0]) or not os.access(program[0], os.R_OK):
        return None
    with open(program[0], "rb") as script:
        source = script.read()
    # Python also runs archives and bytecode.
    return None if b"\0" in source else source


def _run_here(program: list[str], is_rewritten: bool, environment: dict[str, str]) -> None:
    from _omnum_run import main_module, redirect

    os.environ.update(environment)
    sys.orig_argv[1:] = program
    redirect.install()
    main_module.run_as_main(program, is_rewritten)
    sys.exit()


def run(words: list[str], owns_process: bool = False) -> str:
    """Returns only a word that omnum's own parser is to answer: --help, or an option that nobody has."""
    try:
        command = Command(words)
        if not command.program:
            raise ValueError("run what? Give a script, or -m and a module.")
        _choose_packages(command)
        _choose_device(command)
        environment = _environment(command)
    except LookupError as unknown:
        return str(unknown.args[0])
    except (ImportError, RuntimeError, ValueError) as error:
        sys.exit(f"omnum: {error}")
    python, program = [sys.executable, *command.options], command.program
    if program[0].endswith(".ipynb"):
        program = [os.path.join(_HERE, "startup", "notebook.py"), *program]
        words = [*python, *program]
    else:
        source = _source_of(program)
        is_rewritten = source is not None and _may_be_rewritten(source)
        if owns_process and source is not None and program == words and "numpy" not in sys.modules:
            _run_here(program, is_rewritten, environment)
        # No hook reaches the code that the interpreter compiles by itself.
        words = [*python, *[os.path.join(_HERE, "startup", "script.py")] * is_rewritten, *program]
    if command.is_checked:
        from _omnum_run.checking.verdict import check

        try:
            sys.exit(check([*python, *program], words, environment))
        except KeyboardInterrupt:
            sys.exit(130)
    system.become(words, environment)
