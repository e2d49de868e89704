"""The Bluetooth Low Energy service."""
