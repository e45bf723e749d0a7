"""`python -m cwcc …`, which is the same as the `cwcc` command."""

import sys

from cwcc.cli import main

sys.exit(main())
