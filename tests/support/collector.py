"""An OTLP receiver on loopback, over gRPC or HTTP."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def attributes(holder):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in holder.attributes}


class Collector:
    def __init__(self):
        self.spans, self.metrics = [], []

    def receive(self, path, body):
        if "trace" in path:
            for group in ExportTraceServiceRequest.FromString(body).resource_spans:
                service = attributes(group.resource)["service.name"]
                self.spans += [(service, span) for s in group.scope_spans for span in s.spans]
        else:
            for group in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                self.metrics += [
                    metric for scope in group.scope_metrics for metric in scope.metrics
                ]
        return b""

    def span(self, name):
        return next(span for _, span in self.spans if span.name.endswith(name))

    def ancestry(self, span):
        """The service and name of each span from the root down to this one."""
        by_id = {each.span_id: (service, each) for service, each in self.spans}
        service, span = by_id[span.span_id]
        above = self.ancestry(by_id[span.parent_span_id][1]) if span.parent_span_id else []
        return [*above, f"{service} {span.name.rpartition('/')[2]}"]

    @contextlib.contextmanager
    def over_grpc(self):
        receive = self.receive

        class Handler(grpc.GenericRpcHandler):
            def service(self, call):
                return grpc.unary_unary_rpc_method_handler(
                    lambda body, _: receive(call.method, body)
                )

        server = grpc.server(ThreadPoolExecutor(2), [Handler()])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}"}
        finally:
            server.stop(0).wait()

    @contextlib.contextmanager
    def over_http(self):
        receive = self.receive

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                receive(self.path, self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever).start()
            try:
                yield {
                    "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
                }
            finally:
                server.shutdown()
