import sys

from cwcc.cli import main

sys.exit(main())
