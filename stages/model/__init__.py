"""The trained parts put together to label clouds."""
