"""The audit in the lab: run in the background, with the place of each example so that the reader opens there."""

from typing import Any

from whyrank.access.confined import Confined
from whyrank.retrieval.index import view_of
from whyrank.workbench.audit.auditing import audit
from whyrank.workbench.lab.jobs import Job
from whyrank.workbench.lab.passages import chunk_named


class Auditing:
    def __init__(self, confined: Confined) -> None:
        self._confined = confined
        self.job: Job[dict[str, Any]] = Job("The audit")

    def start(self) -> None:
        self.job.start(lambda stop: self._audit())

    def status(self) -> dict[str, Any]:
        """A result is dropped at the next commit, since it may quote a document that is now excluded."""
        status, result = self.job.status(), self.job.result
        current = result and result["index_version"] == self._confined.view().version
        return status | {"result": result if current else None}

    def _audit(self) -> dict[str, Any]:
        index = self._confined.current()
        result = audit(index)
        for example in (example for finding in result["findings"] for example in finding["examples"] if example["id"]):
            chunk = chunk_named(view_of(index), example["doc_id"], example["id"])
            example |= {"start": chunk.start, "end": chunk.end}
        return result
