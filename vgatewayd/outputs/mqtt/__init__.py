"""MQTT, and Home Assistant's discovery on top of it."""
