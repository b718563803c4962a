"""A run or a simulation as a page that needs nothing else, as a trace, or live with what-if controls."""
