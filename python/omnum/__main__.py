import sys

from _omnum_run import main

# For `python -m omnum` the package has been left empty. It is imported again when it is needed.
if not hasattr(sys.modules["omnum"], "Array"):
    del sys.modules["omnum"]
sys.exit(main())
