"""Store and forward: a robot's bounded spool, and the forwarder that copies it to the server's log."""
