"""Where a job's runs happen, and what must follow a finished run before its task is reported."""
