"""The log of a fleet, on Apache Kafka."""
