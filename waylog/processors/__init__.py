"""The processors, each plain code from one batch of records to another, and the loop that runs them."""
