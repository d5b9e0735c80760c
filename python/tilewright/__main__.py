"""Says where the wheel keeps its tools, its library and their CMake package."""

import argparse

from tilewright import PREFIX, __version__

parser = argparse.ArgumentParser(prog="python -m tilewright", description=__doc__)
parser.add_argument("--version", action="version", version=f"Tilewright {__version__}")
parser.add_argument("--prefix", action="store_true", required=True, help="prints the folder of bin, include and lib")
parser.parse_args()
print(PREFIX)
