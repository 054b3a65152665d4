"""What is installed on top of Kubernetes. Each system is one package, behind the interface in `system`."""
