"""`carelens bridge`."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from carelens.core.errors import InputError
lazy from carelens.edge.bridge.home_assistant import HomeAssistantSource
lazy from carelens.edge.bridge.runner import Source, run_bridge
lazy from carelens.edge.bridge.zigbee import ZigbeeSource
lazy from carelens.edge.client import DeviceClient
lazy from carelens_cli.edge_process import create_stop_event, log_to_stderr


def start_bridge(
    source: Annotated[
        str,
        typer.Argument(
            envvar="CARELENS_BRIDGE",
            help="Zigbee2MQTT's broker, as mqtt://[USER:PASSWORD@]HOST[:PORT] "
            "or mqtts://, or Home Assistant, as http://HOST:8123 or https://.",
        ),
    ],
    url: Annotated[str, typer.Option(envvar="CARELENS_URL", help="The server.")],
    key: Annotated[str, typer.Option(envvar="CARELENS_KEY", help="The hub's key.")],
    base_topic: Annotated[
        str,
        typer.Option(
            envvar="CARELENS_BRIDGE_BASE_TOPIC", help="Zigbee2MQTT's base topic."
        ),
    ] = "zigbee2mqtt",
    token: Annotated[
        str | None,
        typer.Option(
            envvar="CARELENS_BRIDGE_TOKEN",
            help="A long-lived access token of Home Assistant.",
        ),
    ] = None,
    history_days: Annotated[
        int,
        typer.Option(
            envvar="CARELENS_BRIDGE_HISTORY_DAYS",
            min=0,
            max=60,
            help="Days of Home Assistant's history to send on the first run.",
        ),
    ] = 0,
    spool: Annotated[
        Path | None, typer.Option(help="Where events wait for the server.")
    ] = None,
) -> None:
    """Post a home's room sensors from Zigbee2MQTT or Home Assistant, until stopped."""
    try:
        address = urlsplit(source)
        is_valid = address.hostname and address.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or address.scheme not in ("mqtt", "mqtts", "http", "https"):
        message = (
            "must be an address such as mqtt://localhost:1883 or http://localhost:8123"
        )
        raise InputError(message, field="source")
    client = DeviceClient(url, key, spool)
    hub: Source
    if address.scheme.startswith("mqtt"):
        checkpoint_path = client.spool.directory / "zigbee2mqtt.json"
        hub = ZigbeeSource(
            address, base_topic, f"carelens-{client.device_hash}", checkpoint_path
        )
    elif token:
        checkpoint_path = client.spool.directory / "home-assistant.json"
        hub = HomeAssistantSource(
            address.geturl(), token, history_days, checkpoint_path
        )
    else:
        raise InputError("is required for Home Assistant", field="--token")
    with log_to_stderr():
        run_bridge(hub, client, create_stop_event())
