"""kube-scheduler 1.30: the framework, the queue, the cache and the default plugins."""
