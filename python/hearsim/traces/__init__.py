"""Recorded programs: reading them, and making a whole job of any size from them.

`readers` turns files into one `program.RankTrace` for each rank. `job` joins those, `growth` fills
in and scales the ranks, and `matching` checks that their calls match. `replay` runs those steps
in order, and `encoding` converts the outcome to the core's format.
"""
