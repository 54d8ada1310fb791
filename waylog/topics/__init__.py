"""The log: its topics, its interface, and the two logs that implement it."""
