"""A step of checks/service.sh: a container beside the server can read its metrics."""

from http.client import HTTPConnection

if __name__ == "__main__":
    connection = HTTPConnection("streampca", 9464, timeout=10)
    connection.request("GET", "/metrics")
    assert b"\nstreampca_store_up 1.0\n" in connection.getresponse().read()
