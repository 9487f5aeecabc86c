"""Learning from clicks, quickly enough to follow each one."""
