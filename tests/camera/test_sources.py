"""OpenCV's own V4L2 and FFmpeg back ends, against a simulated driver and a small RTSP server."""

import contextlib
import itertools
import os
import subprocess
from pathlib import Path

import cv2

from kioskd.camera.live import Camera
from kioskd.settings.camera import CameraSettings
from tests.camera.rtsp import rtsp_camera
from tests.commands import kioskd_process
from tests.needs import free_port, program
from tests.pictures import still


def test_a_webcam_gives_its_largest_fast_mode_quietly_and_through_lost_frames(tmp_path):
    subprocess.run(
        [program("cc"), "-shared", "-fPIC", "-o", tmp_path / "webcam.so", Path(__file__).with_name("webcam.c")],
        check=True,
    )
    jpeg = cv2.imencode(".jpg", still(1))[1].tobytes()
    (tmp_path / "padded.jpg").write_bytes(jpeg[:-2] + bytes(20) + jpeg[-2:])
    (tmp_path / "device").touch()
    env = os.environ | {
        "LD_PRELOAD": str(tmp_path / "webcam.so"),
        "WEBCAM_JPEG": str(tmp_path / "padded.jpg"),
        "WEBCAM_LOG": str(tmp_path / "log"),
        "KIOSKD_CAMERA__SOURCE": f"/dev/..{tmp_path}/device",
        "KIOSKD_CAMERA__EXPOSURE": "100",
        "KIOSKD_CAMERA__FOCUS": "3",
        "KIOSKD_MQTT__PORT": str(free_port()),
    }
    outcome = kioskd_process("doctor", "--json", env=env)
    camera = [finding["detail"] for finding in outcome.results if finding["check"] == "camera"]
    assert camera == ["480×360 MJPG", "it does not follow camera.focus"]
    assert (outcome.results[-1]["check"], outcome.results[-1]["status"]) == ("eye", "ok")
    assert (tmp_path / "log").read_text().split() == ["exposure=100", "width=480"]
    assert "JPEG" not in outcome.err


def test_rtsp_takes_a_password_as_it_was_pasted():
    with rtsp_camera("ada:p@ss/w#rd?") as port:
        camera = Camera(CameraSettings(source=f"rtsp://ada:p@ss/w#rd?@127.0.0.1:{port}/main"))
        with contextlib.closing(camera.frames()) as frames:
            assert [image.shape for _, image in itertools.islice(frames, 3)] == [(120, 160, 3)] * 3
    assert camera.facts["format"] == "H264"
