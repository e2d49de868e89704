"""The trend monitor, which compares whole drives with a fixed reference to find wear."""
