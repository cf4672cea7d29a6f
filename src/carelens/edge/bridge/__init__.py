"""Reads a home's sensors from Zigbee2MQTT or Home Assistant, and posts them."""
