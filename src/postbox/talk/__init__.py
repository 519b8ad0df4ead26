"""Messages, topics, and the agents that can receive them."""
