"""The forms of a report. `summary` words it once; the others lay that out as a page, Markdown, CSV or frames."""
