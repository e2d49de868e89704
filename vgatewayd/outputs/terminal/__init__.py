"""What `watch` and `replay` show in a terminal."""
