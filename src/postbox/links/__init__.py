"""The kinds of link out of a mailbox, and how they run as due work."""
