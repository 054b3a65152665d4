"""Topology-aware scheduling: Kueue picks the racks and nodes for a Workload's pods when it reserves their quota."""
