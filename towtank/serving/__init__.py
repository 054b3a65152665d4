"""`towtank serve`: a running fleet behind the public gRPC service.

Two threads share the work, and no mutable state. The main one steps the run (`live`). The other answers calls
(`server`, `service`) from its own copy of the pods (`board`). Orders go one way and updates the other, so no
client can hold up the fleet.
"""
