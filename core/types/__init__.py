"""Records that several layers share. Most are stored, so their fields keep their names."""
