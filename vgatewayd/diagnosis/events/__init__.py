"""The event manager, which owns all that lasts: it confirms, keeps and heals faults."""
