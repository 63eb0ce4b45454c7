import json
from contextlib import ExitStack

import httpx
import pytest

from whyrank import Index
from whyrank.access.confined import Confined
from whyrank.web.lab.session import Lab
from whyrank.web.server import serving


@pytest.fixture
def serve(tmp_path):
    """Starts a server on a free loopback port, and returns a client of it. Cases go to tmp_path/cases.jsonl."""
    with ExitStack() as stack:

        def start(
            index, *, cases=None, file=None, methods=(), where=None, token=None, api=False, origins=(), **settings
        ):
            index = index if isinstance(index, Index) else Index.build(index, **settings)
            if cases is not None:
                (tmp_path / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
            lab = Lab(Confined(index, where=where, methods=methods), target=str(tmp_path), cases=file)
            served = serving(lab.confined, None if api else lab, token=token, origins=origins)
            address, access = stack.enter_context(served)
            headers = {} if token else {"Authorization": f"Bearer {access.lab_token}"}
            client = httpx.Client(base_url=address, headers=headers, trust_env=False, verify=False, timeout=30)
            return stack.enter_context(client)

        yield start


@pytest.fixture
def saved_cases(tmp_path):
    return lambda: [json.loads(line) for line in (tmp_path / "cases.jsonl").read_text("utf-8").splitlines()]


@pytest.fixture
def notes():
    return [
        {"id": "kiln", "text": "The kiln is hot. Open it at nine.", "room": "back"},
        {"id": "clay", "text": "The clay is wet. Wedge the clay first.", "room": "front"},
        {"id": "glaze", "text": "Stir the glaze. Keep it off the kiln shelf, and off the clay bin.", "room": "front"},
    ]


@pytest.fixture
def cases():
    return [
        {"id": "hot", "query": "kiln hot", "spans": [{"doc_id": "kiln", "quote": "is hot. Open it"}]},
        {"id": "damp", "query": "damp", "spans": [{"doc_id": "clay", "quote": "The clay is wet."}]},
    ]
