"""All that omnum's Python asks of the operating system. linux.py says what each name means."""

import sys

if sys.platform == "win32":
    from _omnum_run.system.windows import *  # noqa: F403
else:
    from _omnum_run.system.linux import *  # noqa: F403
