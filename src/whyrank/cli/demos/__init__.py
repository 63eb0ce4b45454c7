"""The worked examples. Each module has `show(tour)`; its collection lies in files/NAME, or comes from its `write`."""
