"""Real control planes, and how they are reached and observed. towtank/running/real plays a scenario on them.

A `control_plane` runs in a `sandbox`. Its clients reach it through a `relay`, and through a `gateway` if their calls
are to fail. `writes` and `scheduler_log` make the event log's records from what the programs show.
"""
