"""Devices, their samples and the labels on them."""
