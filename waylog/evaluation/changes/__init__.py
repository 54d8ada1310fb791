"""`waylog eval changes`: a generated building, and what Waylog makes of three visits to it."""
