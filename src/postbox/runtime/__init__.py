"""What any program needs from Python and the operating system. It knows no mailbox."""
