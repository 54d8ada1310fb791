"""The folds of the ledger and their stores. A fold reads no clock, random number, model or network."""
