"""Locust users for a fleet behind `towtank serve`. docs/serve.md is their manual.

Importing this imports locust, which patches the standard library: do so only in a locustfile.
"""

from towtank.load.users import FleetUser, ScheduledUser

__all__ = ["FleetUser", "ScheduledUser"]
