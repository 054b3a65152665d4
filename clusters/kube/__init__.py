"""Kubernetes: objects, the API server, clients, the scheduler and controllers. It knows no multi-cluster system."""
