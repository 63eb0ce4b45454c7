from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def public_data():
    """The folder of public collections, which is not part of this repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public collections are not in ../shared/data")
    return SHARED_DATA
