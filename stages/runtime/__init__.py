"""What every stage needs from the process that it runs in."""
