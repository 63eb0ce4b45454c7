"""An index published to OpenSearch: the cluster finds candidates, and the local formulas score them."""
