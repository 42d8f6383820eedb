"""Starting child processes, limiting them and ending them."""
