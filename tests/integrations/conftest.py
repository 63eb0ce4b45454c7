import pytest


@pytest.fixture
def notes():
    """Among the public ones, `kiln` is in one of two equally long texts, and scores ln 2."""
    return [
        {"id": "a", "text": "kiln hot", "open": "yes", "year": 2020, "tags": ["x", "y"], "citation": "forged"},
        {"id": "b", "text": "kiln secret", "open": "no", "year": 2021, "tags": ["y"]},
        {"id": "c", "text": "clay wet", "open": "yes", "year": 2022, "tags": ["z"]},
    ]
