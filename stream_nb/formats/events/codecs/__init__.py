"""Codecs turn a record's bytes into an event. Each is one file here, with a subclass of `Codec`."""
