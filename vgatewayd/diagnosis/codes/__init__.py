"""Trouble codes and lamps, as the control units report them."""
