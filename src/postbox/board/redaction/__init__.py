"""Keep the secrets that were written into a roster off the page."""
