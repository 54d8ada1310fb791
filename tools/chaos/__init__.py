"""`make chaos`: workers and brokers fail at random under load, and nothing may be lost or repeated."""
