"""`turn_taking`: when a voice agent starts, stops and talks on."""
