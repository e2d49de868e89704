"""The outputs that show a running daemon to people. Each is imported only if it is configured."""

from vgatewayd.buses.listeners import Listen, listen_on
from vgatewayd.config.root import Config
from vgatewayd.core.errors import InputError
from vgatewayd.outputs.mqtt.output import MqttOutput
from vgatewayd.pipeline.step import Output
from vgatewayd.signals.catalog import Catalog


def open_viewers(
    config: Config, catalog: Catalog, mqtt: MqttOutput | None, listen: Listen = listen_on
) -> list[Output]:
    outputs: list[Output] = []
    if config.home_assistant:
        from vgatewayd.outputs.mqtt.home_assistant import Discovery

        if mqtt is None:
            raise InputError("[home_assistant] needs a broker; add [mqtt] with its url")
        outputs.append(Discovery(config.home_assistant, config.vehicle, catalog.signals, mqtt))
    if config.bluetooth:
        try:
            from vgatewayd.outputs.bluetooth.output import BluetoothOutput
        except ModuleNotFoundError as error:
            raise InputError(
                "[bluetooth] needs the `ble` extra; install vgatewayd with it"
            ) from error
        outputs.append(BluetoothOutput(config.bluetooth, config.vehicle, config.state_dir))
    if config.web:
        from vgatewayd.outputs.web.dashboard import Dashboard

        outputs.append(Dashboard(config.web, config.vehicle, catalog.signals, listen))
    return outputs
