import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[1] / "models"))

import checking


@pytest.fixture(autouse=True)
def same_numbers_in_any_order():
    checking.rng.bit_generator.state = np.random.default_rng(1).bit_generator.state
