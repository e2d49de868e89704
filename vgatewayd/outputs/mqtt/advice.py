"""Advice for each way in which a connection to a broker fails."""

import re

# The first pattern that matches counts. The words are OpenSSL's, and MQTT 5's reason codes.
_ADVICE = {
    "not yet valid": "this machine's clock is probably not set yet",
    "verify failed: certificate has expired": "renew it, or check this machine's clock",
    "verify failed.*(key usage|key identifier|basic constraints|critical|invalid ca|version 3)": (
        "a certificate lacks an extension that RFC 5280 demands, as those made by Mosquitto's"
        " manual do; issue it again with the commands under Certificates in docs/mqtt.md"
    ),
    "verify failed": "check the host name, and ca_file in [mqtt]",
    "certificate required": "set cert_file and key_file in [mqtt]",
    "packet too large": "raise the broker's limit (max_packet_size in Mosquitto)",
    "refused to take": "check the broker's ACL and limits for this vehicle",
    "retain not supported": "allow retained messages (retain_available in Mosquitto)",
    "qos not supported": "allow QoS 1 (max_qos in Mosquitto)",
    "wildcard subscriptions not": "allow wildcard subscriptions on the broker",
    "quota exceeded|rate (too high|exceeded)": "check the broker's limits for this vehicle",
    "session taken over": "another client has this client_id; give each its own in [mqtt]",
    "identifier not valid": "set client_id in [mqtt] to one that the broker allows",
    "not authorized": "check the user name and password, and client_id if the broker demands one",
    "bad user name": "check the user name and password",
    "protocol version": "check protocol in [mqtt]",
    "protocol error|unspecified error": (
        "check the network, and the broker's log for a limit on size or a second client of this ID"
    ),
    "hung up": (
        "check whether that port needs mqtts:// or a client certificate, and the broker's log for"
        " a limit on retained messages, QoS or size"
    ),
    "": "check the URL, the network, and that the broker runs",
}


def advice(cause: str) -> str:
    return next(text for sign, text in _ADVICE.items() if re.search(sign, cause, re.IGNORECASE))
