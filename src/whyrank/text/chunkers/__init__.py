"""Ways to cut a document into chunks, and the ids of the chunks."""
