"""Kueue's kinds: the queues, the Workload, admission checks, topologies and the Configuration."""
