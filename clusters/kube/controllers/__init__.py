"""The rest of a cluster: kubelets, garbage collection, autoscaling, and those who submit and change things."""
