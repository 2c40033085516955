from pathlib import Path

from setuptools import find_packages, setup

configs = [".".join(["class_dist", *f.parent.parts]) for f in Path("configs").rglob("*.yaml")]

setup(
    name="class-dist",
    version="0.1.0",
    description="Adapt a detector to unlabelled images whose look and class ratio have shifted",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=[*find_packages("projects"), *sorted(set(configs))],
    package_dir={"": "projects", "class_dist.configs": "configs"},
    package_data={"class_dist.report": ["templates/*"]} | dict.fromkeys(configs, ["*.yaml"]),
    entry_points={"console_scripts": ["class-dist = class_dist.cli.main:main"]},
    # Detectron2 is needed too, and is not on PyPI: environment.yml takes it from conda-forge.
    install_requires=[
        "diskcache",
        "filelock>=3.15",
        "fvcore",
        "httpx",
        "huggingface_hub",
        "inflect",
        "inflection",
        "jinja2",
        "matplotlib",
        "numpy",
        "openai-clip",
        "opencv-python-headless",
        "pillow>=10.1",
        "platformdirs",
        "pyyaml",
        "safetensors",
        "scikit-learn",
        "scipy",
        "setuptools<82",  # Detectron2 and CLIP import pkg_resources.
        "supervision",
        "tabulate",
        "tensorboard",
        "torch>=2.6",
        "torchvision",
        "tqdm",
        "trackers>=2.6,<2.7",
    ],
)
