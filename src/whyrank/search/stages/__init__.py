"""Every stage of a method: rewriters, retrievers and rerankers. `pipeline/registry.py` names them."""
