"""Files that hold many records, and how a record's fields become a document."""
