import sys

from class_dist.cli.main import main

sys.exit(main())
