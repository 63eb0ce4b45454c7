"""Retrievers: the stage of a pipeline that finds and scores chunks."""
