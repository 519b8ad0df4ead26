"""Work out what a session has not been told yet about tasks, messages and locks."""
