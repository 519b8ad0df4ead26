"""`postbox demo`: the real commands, run in temporary folders."""
