"""Graphs from and to what users hold: edges, other libraries' graphs, and pictures."""
