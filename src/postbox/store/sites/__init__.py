"""The files that a mailbox keeps about other sites."""
