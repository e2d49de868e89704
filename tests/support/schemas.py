"""Holds a published message to its JSON Schema."""

from functools import cache

from jsonschema import Draft202012Validator

from vgatewayd.outputs.mqtt.schemas import json_schema, payload_model


@cache
def _validator(kind):
    return Draft202012Validator(json_schema(payload_model(kind)))


def check_payload(whole_topic, payload):
    """Also that the schema leaves none of the payload's fields out. Gives the kind of topic."""
    kind = whole_topic.split("/")[2]
    _validator(kind).validate(payload)
    assert payload_model(kind).model_validate(payload).model_extra == {}
    return kind
