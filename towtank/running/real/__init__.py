"""Runs a scenario with some or all of its clusters real, on the control planes of actors/real.

`session` is the entry, and `refusals` checks the scenario first. The `engine` follows a `fleet` of real clusters, each
a `cluster` in which the model's `stand_ins` work. A system adds its own programs with a subclass of the class in
`system`, which the module `real` of its package exports as `PART`.
"""
