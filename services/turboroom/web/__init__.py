"""The pages, and the JSON gateway through which they reach the gRPC services."""
