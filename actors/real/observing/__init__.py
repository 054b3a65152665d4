"""Makes the event log's records from what real programs show: watches, audit logs and the schedulers' own logs."""
