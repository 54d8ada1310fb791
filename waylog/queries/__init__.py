"""Searches and questions, answered from the read-only views of a scope."""
