"""Install environment.yml into a folder, given only py-rattler and PyYAML. ./run calls this."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import yaml
from rattler import VirtualPackage, install, solve
from rattler.exceptions import SolverError


async def build(spec_file: Path, prefix: Path) -> None:
    spec = yaml.safe_load(spec_file.read_text(encoding="utf-8"))
    machine = VirtualPackage.detect()
    has_gpu = any(package.into_generic().name.normalized == "__cuda" for package in machine)
    flavour = os.environ.get("CLASS_DIST_BUILD") or ("cuda" if has_gpu else "cpu")
    print(f"Building the environment ({flavour}) in {prefix}", file=sys.stderr)
    builds = [f"{name} * {flavour}*" for name in ("pytorch", "detectron2")]
    conda = [entry for entry in spec["dependencies"] if isinstance(entry, str)]
    pypi = [name for entry in spec["dependencies"] if entry not in conda for name in entry["pip"]]
    records = await solve(spec["channels"], conda + builds, virtual_packages=machine)
    await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())
    # Isolated, or pip would count the builder's and the user's packages as installed.
    pip = [str(prefix / "bin" / "python"), "-I", "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, *pypi], check=True)


if __name__ == "__main__":
    try:
        asyncio.run(build(Path(sys.argv[1]), Path(sys.argv[2])))
    except SolverError as error:
        sys.exit(f"{error}\nNo build suits this machine. CLASS_DIST_BUILD=cpu takes the CPU's.")
