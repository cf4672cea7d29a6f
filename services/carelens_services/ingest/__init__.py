"""Takes batches from devices and passes word of them on."""
