"""What an operator sees of a server: its log and its metrics."""

import json
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

METRICS = "--metrics-listen=127.0.0.1:0"


def events(server, name=None):
    logged = [json.loads(line) for line in server.log.read_text().splitlines()]
    return [each for each in logged if name in (None, each["event"])]


def scrape(server):
    """Each sample under its name without the prefix, then its labels' values by label."""
    connection = HTTPConnection(events(server, "serving metrics")[-1]["address"], timeout=30)
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    connection.close()
    return {
        " ".join([name.removeprefix("streampca_"), *(labels[k] for k in sorted(labels))]): value
        for family in text_string_to_metric_families(text)
        for name, labels, value, *_ in family.samples
    }
