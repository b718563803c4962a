"""Python objects as digests and as bytes. Unlike `pickle`, both look into the project's own functions and classes."""
