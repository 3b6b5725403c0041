"""The optimizer's gRPC calls. This is the only part that knows protobuf."""
