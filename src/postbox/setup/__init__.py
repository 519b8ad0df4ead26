"""The verbs that configure folders and clients: `wire`, `init`, `setup` and `doctor`."""
