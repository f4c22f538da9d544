"""What a failed connection means, where gRPC's own words do not say."""

# The first sign that the text holds decides.
_ADVICE = {
    "certificate has expired": "the server's certificate has expired",
    "CERTIFICATE_VERIFY_FAILED": "the server's certificate is not from the authority in ca_file",
    "Hostname Verification": "the server's certificate does not name this host",
    "is not in peer certificate": "the server's certificate does not name this host",
    "WRONG_VERSION_NUMBER": "this client uses TLS, and the server does not",
}
_HUNG_UP = "Socket closed", "Connection reset", "Broken pipe", "_ALERT_"


def explain(text: str) -> str:
    """gRPC's text, after its likely cause if that lies with TLS.

    >>> explain("Tls handshake failed: WRONG_VERSION_NUMBER")
    'this client uses TLS, and the server does not (Tls handshake failed: WRONG_VERSION_NUMBER)'
    """
    advice = next((advice for sign, advice in _ADVICE.items() if sign in text), None)
    if advice is None and "failed to connect" in text and any(sign in text for sign in _HUNG_UP):
        advice = "the server hung up; it may want TLS, or a valid client certificate"
    return f"{advice} ({text})" if advice else text
