"""`towtank serve`: a running fleet behind the public gRPC service.

The main thread steps the run (`live`). A second thread answers calls (`server`, `service`) from its own copy of the
pods (`pod_cache`). Commands go to the main thread through a queue and updates come back, so a slow client cannot
hold up the fleet.
"""
