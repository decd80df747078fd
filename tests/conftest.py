import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"

# Ray actors import the methods and problems that test modules define.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))

# A shell's background job ignores Ctrl-C, and so would every run that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The folder of public instances, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the public instances are not in ../shared/data")
    return DATA


@pytest.fixture(autouse=True)
def _no_outside_services(monkeypatch):
    for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(name, raising=False)


def pytest_make_parametrize_id(val, argname):
    """File contents make poor test names: archives hold the time, and parallel workers must agree on every name."""
    return argname if isinstance(val, bytes) or (isinstance(val, str) and "\n" in val) else None
