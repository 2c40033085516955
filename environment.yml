# The environment that ./run builds. It also works with `conda env create`.
name: class-dist
channels:
  - conda-forge
dependencies:
  - python 3.12.*
  - detectron2 0.6.*
  - pytorch 2.10.*
  - torchvision
  - setuptools <82  # Detectron2 0.6 imports pkg_resources
  - fvcore
  - openai-clip
  - httpx
  - huggingface_hub
  - safetensors
  - numpy
  - scipy
  - scikit-learn
  - matplotlib-base
  - jinja2
  - tensorboard
  - py-opencv * headless*
  - pillow
  - pyyaml
  - inflect
  - diskcache
  - platformdirs
  - filelock
  - inflection
  - tabulate
  - tqdm
  - pip
  - pip:  # Not on conda-forge.
      - supervision
      - trackers >=2.6,<2.7
  # Development
  - pytest
  - pytest-xdist
  - hypothesis
  - psutil
  - ruff
  - mypy
  - types-pyyaml
  - types-tabulate
