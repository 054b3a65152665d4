"""API machinery: the server, the network before it, and the clients, informers and work queues that use it."""
