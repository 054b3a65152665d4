"""towtank emulates multi-cluster Kubernetes scheduling."""
