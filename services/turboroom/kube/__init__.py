"""What several packages need to know of Kubernetes."""
