"""What a record is: typed events, their limits, and their Avro and JSON forms."""
