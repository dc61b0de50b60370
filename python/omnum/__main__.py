import sys

from omnum._cli import main

sys.exit(main())
