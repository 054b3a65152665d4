"""Made from protos/ by `make protos`."""
