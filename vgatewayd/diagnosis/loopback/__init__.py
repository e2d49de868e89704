"""The sensor loopback (SLS), which asks the node behind a suspect sensor to answer."""
