"""Rerankers: the stages that reorder the first hits of a retriever."""
