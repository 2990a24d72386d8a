"""Learning rules, one short file for each."""
