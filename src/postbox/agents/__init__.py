"""Model-driven agents: a worker that does each task in a conversation with a model."""
