#!/usr/bin/env python
"""Train or score a detector: python train_net.py --config-file FILE [KEY VALUE …]"""

import sys

from class_dist.cli.train_net import main

# To use a dataset of your own by name, register it here, so that every process knows it:
#
#     from class_dist import register_dataset
#     register_dataset("factory", "/data/factory")

if __name__ == "__main__":
    sys.exit(main())
