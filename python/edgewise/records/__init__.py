"""What runs leave behind.

`layout` and `writer` make a record. `sources` opens one, in a root or in a bundle, and `record` reads it. `verify`,
`bundle`, `replay` and `explain` work on a record, and `upkeep` keeps the state small.
"""
