"""A policy applied to a local index."""

import numpy as np

from whyrank.index.policy.rules import Policy
from whyrank.index.snapshot import Part, Snapshot
from whyrank.scoring.arrays import Flags


def resolved(policy: Policy, snapshot: Snapshot) -> Policy:
    """The policy with the meaning that its names have in this index. A field that it lacks is an error."""
    if not (policy and snapshot.documents):
        return policy
    codes = ((part, np.unique(part.segment.arrays["metadata_codes"][part.live])) for part in snapshot.parts)
    return policy.resolved({name for part, some in codes for code in some for name in part.segment.metadata[code]})


def eligible_documents(part: Part, policy: Policy) -> Flags:
    """Which of a segment's documents are live and pass a policy that is `resolved`."""
    eligible = part.live.copy()
    for number in np.flatnonzero(eligible).tolist() if policy else ():
        eligible[number] = not policy.objection(part.segment.document(number))
    return eligible
