import sys

from tfdata_kit.cli.main import main

sys.exit(main())
