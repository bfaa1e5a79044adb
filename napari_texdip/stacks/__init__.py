"""Data of any axes and size, as planes and tiles."""
