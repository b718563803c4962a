"""Graphs that other tools define. The built-in importers are in the kernel; this package chooses among them."""
