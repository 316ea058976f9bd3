"""These are thin adapters for runtimes that live in Python. The C++ timed loop drives them."""
