"""Generated clips. Waylog gets their pixels and a task in words, and only the scorer gets their truth."""
