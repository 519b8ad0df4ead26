"""Run a roster: agents, which do each task in a conversation with a model, and workers."""
