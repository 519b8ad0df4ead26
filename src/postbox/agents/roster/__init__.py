"""Read the roster (agents.toml) and the agents' knowledge files. No extra is needed."""
