"""Adapters for LangChain, LlamaIndex and MCP. Each module needs the extra of its name."""
