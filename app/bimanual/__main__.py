"""`python -m bimanual`."""

import sys

from bimanual.cli import main

sys.exit(main())
