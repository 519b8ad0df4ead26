"""Post the audit trail's events to a URL, signed."""
