"""Cases, qrels, runs, measures and significance. Knows nothing of how a run was made.

`case_files`, `queries`, `qrels` and `runs` read and write files; `cases` and `ranking` hold the values;
`results.measure_run` applies `measures` and `spans` to them; `significance.compare` sets two results side by side.
"""
