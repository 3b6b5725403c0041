"""What several packages need to know of Kubernetes: objects, sizes, and the lives of pods."""
