"""Reads a cluster's history from the series of kube-state-metrics. Only the command line may."""
