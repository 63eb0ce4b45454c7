"""Adapters for LangChain, LlamaIndex and MCP, each behind the extra of its name. Only the two retrievers are public."""
