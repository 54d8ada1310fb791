"""Where a projection is kept: typed tables over RocksDB, their snapshots, and the indexes of texts."""
