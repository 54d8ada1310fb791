"""The memory as tools, and a language model that answers with them."""
