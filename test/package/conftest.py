import os
import sys
from pathlib import Path

import pytest

PACKAGES = Path(os.environ["TILEWRIGHT_PACKAGES"])
sys.path[:0] = [str(PACKAGES / "site"), str(Path(__file__).parents[1] / "models")]


@pytest.fixture
def packages():
    """The folder that package/make.py has filled."""
    return PACKAGES
