"""The sensor loopback (SLS), which asks the node behind a doubted sensor to answer."""
