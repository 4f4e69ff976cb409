"""Install the peers from PyPI into an environment of their own."""

import argparse
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE / ".work"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"

# Each peer, with the packages that it imports but does not declare.
PEERS = ["deepxde jax flax optax", "pina-mathlab", "scimba", "pykan scikit-learn pandas pyyaml tqdm", "jaxkan"]
PEERS += ["fastlsq", "pyrfm", "scikit-fem"]


def add_environment_option(parser):
    parser.add_argument("--env", type=Path, default=WORK / "env", help="the folder of the peers' environment")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_environment_option(parser)
    peers = {peer.split()[0]: peer.split() for peer in PEERS}
    parser.add_argument("names", nargs="*", choices=list(peers), help="only these peers")
    options = parser.parse_args()
    folder, names = options.env, options.names or list(peers)
    venv.create(folder, with_pip=True, symlinks=True)

    def install(*arguments):
        pip = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--constraint", HERE / "constraints.txt"]
        return subprocess.run([*pip, *arguments]).returncode == 0

    # On Linux PyPI's torch is a CUDA build. With the CPU build in place first, no peer asks for another.
    torch = "torch==2.13.0+cpu" if sys.platform == "linux" else "torch"
    if not (install(torch) or install(torch, "--index-url", CPU_INDEX)) or not install("scipy"):
        sys.exit("The CPU build of torch, or SciPy, could not be installed.")
    missing = [name for name in names if not install(*peers[name])]
    print(f"Not installed, as the tables will say: {', '.join(missing)}" if missing else f"The peers are in {folder}")


if __name__ == "__main__":
    main()
