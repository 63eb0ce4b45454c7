"""The campus notices behind a server: its API, and the model that its Learn tab trains."""

import json
import urllib.request
from pathlib import Path
from typing import Any

from whyrank.access.confined import Confined
from whyrank.cli.demos.tour import Tour
from whyrank.errors import import_extra
from whyrank.search.index import Index

_CAMPUS = Path(__file__).parent / "files" / "campus"
_SEARCH = "/api/search?q=weekly+menu&k=2"
_BATCHES_A_ROW = 5


def write(folder: Path) -> None:
    folder.mkdir()
    for file in _CAMPUS.iterdir():
        (folder / file.name).write_bytes(file.read_bytes())


def show(tour: Tour) -> None:
    for module in ("fastapi", "uvicorn"):
        import_extra(module, extra="web")
    from whyrank.web.lab.learning import BATCH, MOST_UPDATES
    from whyrank.web.lab.session import Lab
    from whyrank.web.server import serving

    index = Index.build("lab", analyzer="alphabetic", chunk="sentence", title_weight=0)
    lab = Lab(Confined(index), target="lab")
    with serving(lab.confined, lab) as (address, _):
        tour.tell(f"A server has started on this machine. These hits are its reply to GET {_SEARCH}")
        hits = _get(address + _SEARCH)["hits"]
        tour.table([{key: hit[key] for key in ("rank", "doc_id", "score", "text")} for hit in hits], align="><><")
    tour.tell("Its Learn tab trains token vectors, and sets their span recall on development cases beside keyword's.")
    rows = [_progress(lab.learning.status())]
    for _ in range(MOST_UPDATES // BATCH):
        lab.learning.step()
        rows.append(_progress(lab.learning.status()))
    tour.table(rows[::_BATCHES_A_ROW], align=">>>>")
    tour.tell("To open the page yourself: whyrank demo lab --copy lab && whyrank serve lab")


def _get(url: str) -> Any:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as reply:
        return json.load(reply)


def _progress(status: dict[str, Any]) -> dict[str, Any]:
    recalls = {name: status["recall"][name] for name in ("learned", "keyword")}
    return {"updates": status["updates"], "loss": status["losses"][-1], **recalls}
