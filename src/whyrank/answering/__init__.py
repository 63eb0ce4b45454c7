"""Strict answers from the fields of records: BM25 proposes, a rule accepts, and anything else is a refusal."""
