"""The words of a view as its documents spell them: for corrections, suggestions and prefixes."""
