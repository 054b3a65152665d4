"""The model, distributed: Ray actors that carry its calls and watches over gRPC."""
