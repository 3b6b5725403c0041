"""Reads a cluster's history from the series of kube-state-metrics. Only the command line may.

Its errors have these reasons:

- PROMETHEUS_UNAVAILABLE: it cannot be reached, or kept failing.
- PROMETHEUS_DENIED: it refused the credentials, or wants some.
- PROMETHEUS_TLS: its certificate is not trusted, or the URL has the wrong scheme.
- PROMETHEUS_REFUSED: it refused a query, as for a bad selector.
- PROMETHEUS_LIMIT: a query is too large or too slow, even for a short time.
- NOT_PROMETHEUS: the URL leads to a redirect, a login page or no query API.
- PARTIAL_REPLY: a reply is cut short, or has a warning and so may be incomplete.
- NO_POD_SERIES: it has no kube_pod_created for that time and selector.
"""
