"""The e3dpc command: options and terminal output."""
