"""CSV, TSV and workbooks: from cells to rows to documents."""
