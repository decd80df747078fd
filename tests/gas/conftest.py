import numpy as np
import pytest


@pytest.fixture(scope="session")
def blobs():
    """6,000 rows of 5 in 12 clusters, sorted by cluster."""
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 4, (12, 1, 5)) + rng.normal(0, 0.5, (12, 500, 5))
    rows = rows.reshape(-1, 5)
    rows.flags.writeable = False
    return rows
