"""Learning on games whose scenarios are arbitrary sets, and differ from one answer to the next."""
