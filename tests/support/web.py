import httpx
from prometheus_client.parser import text_string_to_metric_families

from stream_nb.broker.node import free_port
from tests.support import eventually


class Server:
    """A command that serves HTTP on a port of its own."""

    def __init__(self, project, *command, **options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.start = lambda: project.start(*command, self.port, **options)
        self.service = self.start()

    def request(self, path, method="GET", **options):
        return httpx.request(method, self.url + path, trust_env=False, **options)

    def status(self, path):
        try:
            return self.request(path).status_code
        except httpx.TransportError:
            return None

    def ready(self):
        eventually(lambda: self.status("/readyz") == 200 or self.service.process.poll() is not None)
        assert self.service.process.poll() is None, self.service.log
        return self

    def metrics(self):
        return {
            (sample.name.removeprefix("stream_nb_"), *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(self.request("/metrics").text)
            for sample in family.samples
        }
