"""Measuring and improving retrieval: experiments, reports, labelling, remedies and the lab."""
