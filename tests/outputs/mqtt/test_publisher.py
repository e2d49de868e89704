import pytest

from tests.support.mosquitto import Mosquitto
from vgatewayd.core.errors import InputError
from vgatewayd.core.verdicts import Message
from vgatewayd.outputs.mqtt.publisher import publisher


def test_every_message_arrives_in_order_and_the_vehicle_ends_offline(tmp_path):
    with Mosquitto(tmp_path) as broker, broker.subscribe() as heard:
        with publisher(broker.url, "van/7") as publish:
            publish([Message("status", {"state": "online"}, retain=True)])
            publish(Message("sensor/A.B", {"n": n}, retain=True) for n in range(100))
        heard.wait("vgatewayd/van%2F7/status", state="offline")
        assert heard.payloads("vgatewayd/van%2F7/sensor/A.B") == [{"n": n} for n in range(100)]
        assert broker.retained()["vgatewayd/van%2F7/status"]["state"] == "offline"


def test_an_absent_broker_is_named_without_the_password(free_port):
    url = f"mqtt://van:hunter2@127.0.0.1:{free_port}"
    with pytest.raises(InputError, match=rf"^mqtt://127.0.0.1:{free_port}: .*refused.*broker runs"):
        publisher(url, "van").__enter__()


def test_a_broker_that_goes_away_is_an_error(tmp_path):
    def replay(broker):
        with publisher(broker.url, "van") as publish:
            broker.stop()
            publish([Message("event", {})])

    with Mosquitto(tmp_path) as broker, pytest.raises(InputError, match=broker.url):
        replay(broker)
