"""Causes that lie in the document, and keep it from being a right hit whatever the query."""

import re

from whyrank.index.views.local import LocalView
from whyrank.index.views.view import View
from whyrank.model import SUCCESSOR
from whyrank.scoring.weightings import Keyword
from whyrank.search.diagnosis.inquiry import Finding, Inquiry
from whyrank.sources.pictures.describe import misperceived

_DEEPEST_PATH = 16
_TITLE_HITS = 200


def missing(inquiry: Inquiry) -> Finding | None:
    if inquiry.view is None or inquiry.document:
        return None
    meant = meant_id(inquiry.view, inquiry.wanted.doc_id)
    hint = f'Did you mean "{meant}"?' if meant else "A file's id is its whole path below the source folder."
    return Finding(f'No document has the id "{inquiry.wanted.doc_id}". {hint}', {"meant": meant})


def stale(inquiry: Inquiry) -> Finding | None:
    if inquiry.wanted.stale:
        return Finding(inquiry.wanted.stale)
    successor = inquiry.document and inquiry.document.metadata.get(SUCCESSOR)
    evidence = f"It is superseded by {successor}. {inquiry.objection or ''}".strip()
    return Finding(evidence, {SUCCESSOR: successor}) if successor else None


def ineligible(inquiry: Inquiry) -> Finding | None:
    return (
        Finding(inquiry.objection, {"policy": inquiry.view.policy.rules()})
        if inquiry.view and inquiry.objection
        else None
    )


def misperceived_picture(inquiry: Inquiry) -> Finding | None:
    truth = inquiry.wanted.truth
    if not (inquiry.document and truth and (wrong := misperceived(inquiry.document.metadata, truth))):
        return None
    errors = "; ".join(f"its {name} was seen as {seen}, but is {true}" for name, (seen, true) in wrong.items())
    return Finding(f"The picture was described wrongly: {errors}.", {"attributes": list(wrong)})


def meant_id(view: View, written: str) -> str | None:
    """The eligible document's id within a longer path or a pasted citation, or else by its file name or title."""
    whole_number = re.sub(r"^(\d+)[.,]00?$", r"\1", written)  # As it was before a spreadsheet took it for a number.
    for path in dict.fromkeys([whole_number, written.partition(", ")[0], written.partition("#")[0]]):
        parts = path.strip().replace("\\", "/").split("/")[-_DEEPEST_PATH:]
        for doc_id in ("/".join(parts[first:]) for first in range(len(parts))):
            if (document := view.document(doc_id)) and not view.policy.objection(document):
                return doc_id
    return _by_file_name(view, written.strip().casefold()) or _by_title(view, written)


def _by_file_name(view: View, name: str) -> str | None:
    if not isinstance(view, LocalView) or "." not in name:
        return None
    return next((each for each in view.doc_ids(view.numbers) if f"/{each.casefold()}".endswith(f"/{name}")), None)


def _by_title(view: View, title: str) -> str | None:
    (best,) = view.top([title], view.settings.analyzer.counts, Keyword(), _TITLE_HITS)
    documents = filter(None, map(view.document, dict.fromkeys(view.doc_ids(best.numbers))))
    return next((each.id for each in documents if each.title.casefold().split() == title.casefold().split()), None)
