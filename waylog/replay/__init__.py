"""Reading the ledger back: replicas, rebuilds, replays and audits."""
