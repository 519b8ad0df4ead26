"""The roster of model-driven agents, and their knowledge. It needs no extra."""
