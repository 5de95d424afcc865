"""One module for each suite; see harness/__init__.py."""
