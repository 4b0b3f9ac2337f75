import pytest
from pydantic import ValidationError

from kioskd.settings.door import PRESETS, DoorSettings
from kioskd.settings.mqtt import MqttSettings

LOGIN = {"username": "kiosk", "password": "sesame"}


@pytest.mark.parametrize(
    ("section", "fields", "cause"),
    [
        (DoorSettings, {"id": "a/#"}, "letters, digits"),
        (DoorSettings, {"id": "main\n"}, "letters, digits"),
        (DoorSettings, {"controller": "tasmoto"}, "one of esphome"),
        (DoorSettings, {"controller": "tasmota"}, "device"),
        (DoorSettings, {"controller": "tasmota", "device": "+"}, "no # or"),
        (DoorSettings, {"topic": "gate"}, "topic and payload"),
        (DoorSettings, {"topic": "gate", "payload": "$person"}, "person is not one of"),
        (DoorSettings, {"topic": "gate", "payload": "1", "confirm_topic": "s", "confirm": "("}, "regular expression"),
        (DoorSettings, {"topic": "gate", "payload": "1", "confirm_topic": "gate", "confirm": "1"}, "must differ"),
        (DoorSettings, {"topic": "gate", "payload": "1", "confirm_topic": "gate/$id", "confirm": "1"}, "cannot hold"),
        (DoorSettings, {"topic": "g", "payload": "1", "confirm_topic": "kioskd/$door/unlock", "confirm": "1"}, "own"),
        (MqttSettings, {"host": "broker.example"} | LOGIN, "in clear"),
        (MqttSettings, {"host": "127.0.0.1.example"} | LOGIN, "in clear"),
        (MqttSettings, {"host": "mqtt://kiosk:sesame@broker.example"}, "alone"),
        (MqttSettings, {"host": "broker.example:1883"}, "alone"),
        (MqttSettings, {"host": "broker..example"}, "alone"),
        (MqttSettings, {"host": "é" * 60}, "too long"),
        (MqttSettings, {"listen": "0.0.0.0"}, "beyond loopback"),
        (MqttSettings, {"listen": "0.0.0.0", "username": "relay", "password": ""}, "beyond loopback"),
        (MqttSettings, {"tls": True}, "needs host"),
        (MqttSettings, {"signing_key": "sesame"}, "32"),
    ],
)
def test_refused_with_the_cause_and_without_the_secret(section, fields, cause):
    with pytest.raises(ValidationError, match=cause) as failure:
        section(**fields)
    assert "sesame" not in str(failure.value)


@pytest.mark.parametrize(
    ("fields", "tls", "port"),
    [
        ({"host": "localhost"}, False, 1883),
        ({"host": "::1"}, False, 1883),
        ({"allow_clear_password": True}, False, 1883),
        ({"tls": "true"}, True, 8883),
        ({"ca_file": "ca.crt", "port": 1234}, True, 1234),
        ({"port": "8883"}, True, 8883),
    ],
)
def test_ways_to_send_a_password(fields, tls, port):
    mqtt = MqttSettings(**{"host": "broker.example"} | LOGIN | fields)
    assert (mqtt.tls, mqtt.port) == (tls, port)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_gives_way_to_a_setting(name):
    door = DoorSettings(controller=name.upper(), device="front", payload=3)
    assert door.payload == "3"
    assert "front" in door.fill(door.topic)
