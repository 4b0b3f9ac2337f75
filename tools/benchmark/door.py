"""A real `kioskd run`, between a served MJPEG camera and Mosquitto. This process shares the cores with it."""

import shutil
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from kioskd.arrays import Image
from kioskd.camera.stills import decode_still
from kioskd.camera.video import read_video
from kioskd.demo import scenes
from tests.brokers import Mosquitto, Subscriber, wait_for
from tests.cameras import MjpegCamera, empty_scene, encode
from tests.daemons import Daemon
from tests.e2e.site import UNLOCK, Site, enrol, visitor
from tools.benchmark.figures import cpu_ms, cpu_seconds, megabytes, own_megabytes, show, show_memory
from tools.benchmark.galleries import filled
from tools.benchmark.stages import search

SECONDS = 8
OPEN_SECONDS = 1


class _TimedCamera(MjpegCamera):
    awaited: bytes | None = None
    sent = 0.0

    def _stream(self, server: object) -> Iterator[bytes]:
        for part in super()._stream(server):
            if self.awaited and part.endswith(self.awaited + b"\r\n"):
                self.awaited, self.sent = None, time.monotonic()
            yield part


@contextmanager
def _site(
    options: Namespace, folder: Path, eyes: int = 1000, env: dict[str, str] | None = None, **settings: str
) -> Iterator[Site]:
    with Mosquitto(folder) as broker, Subscriber(broker.port) as heard, _TimedCamera() as camera:
        daemon = Daemon(folder, broker.env, camera.env, env or {}, **settings)
        shutil.copytree(filled(options.cache, eyes), daemon.state_dir)
        start = time.monotonic()
        with daemon:
            show(f"start to ready, {eyes:,} eyes", time.monotonic() - start, "s", 3 if eyes <= 1000 else 5)
            daemon.wait_healthy()
            yield Site(daemon, camera, broker, heard)


def _visits(site: Site, count: int) -> list[float]:
    """Milliseconds from the camera sending the first frame with an eye, to the unlock at the subscriber."""
    times = []
    for _ in range(count):
        site.clear()
        time.sleep(OPEN_SECONDS)  # nobody gets a second unlock while the door is open
        site.camera.awaited = visitor("ada")[0]
        site.camera.show(visitor("ada"), loop=True)
        time.sleep(0.15)  # polling would take a core from the door
        site.heard.wait(UNLOCK)
        times.append(1000 * (site.heard.on(UNLOCK)[0].at - site.camera.sent))
    return times


def first_start(options: Namespace, folder: Path) -> None:
    """With nothing compiled yet, and nothing cached beside the code, as in a read-only install."""
    with _site(options, folder, env={"NUMBA_CACHE_DIR": str(folder / "compiled")}):
        pass


def latency(options: Namespace, folder: Path) -> None:
    with _site(options, folder, liveness__mode="off", door__open_seconds=str(OPEN_SECONDS)) as site:
        times = _visits(site, options.visits)
        show(f"first good frame to unlock, median of {len(times)}", np.median(times), "ms", 40)
        show("the same, 99th percentile", np.percentile(times, 99), "ms", 100)
        show_memory(site.daemon, 450)


@cache
def _stranger() -> list[Image]:
    return list(scenes.live_eye(scenes.STRANGER, 0.6))


def _in_frame(size: tuple[int, int]) -> list[bytes]:
    """A stranger, so that each frame takes the whole way."""
    wide, tall = (size[0] - 640) // 2, (size[1] - 480) // 2
    eye = _stranger()
    forth = [encode(cv2.copyMakeBorder(frame, tall, tall, wide, wide, cv2.BORDER_REPLICATE)) for frame in eye]
    return forth + forth[-2:0:-1]


def _watch(site: Site, seconds: float) -> tuple[int, int, float, float]:
    """(frames analysed, frames dropped, mean milliseconds from arrival to look, percent of one core)"""

    def read() -> np.ndarray:
        total = [site.daemon.metric(f'kioskd_stage_seconds_{each}{{stage="total"}}') for each in ("count", "sum")]
        return np.array([*total, site.daemon.status().dropped, cpu_seconds(site.daemon), time.monotonic()])

    before = read()
    time.sleep(seconds)
    count, total, dropped, cpu, elapsed = read() - before
    return int(count), int(dropped), 1000 * total / max(count, 1), 100 * cpu / elapsed


def rates(options: Namespace, folder: Path) -> None:
    cases = [((640, 480), 60, None), ((1920, 1080), 30, 30), ((3840, 2160), 30, 80), ((640, 480), 400, None)]
    with _site(options, folder) as site:
        for size, fps, most_cpu in cases:
            keeps_up = fps <= 60
            site.camera.show(_in_frame(size), loop=True)
            site.camera.fps, name = fps, f"{size[0]}×{size[1]} at {fps}"
            time.sleep(1.5)
            first, second = _watch(site, SECONDS / 2), _watch(site, SECONDS / 2)
            show(f"{name}: analysed", (first[0] + second[0]) / SECONDS, "a second")
            show(f"{name}: dropped", first[1] + second[1], "frames", 0 if keeps_up else None)
            show(f"{name}: latency, first half", first[2], "ms")
            show(f"{name}: latency, second half", second[2], "ms", None if keeps_up else 1.5 * first[2])
            show(f"{name}: CPU, decoding included", second[3], "% core")
            # Judged by the frame, or a door that dropped frames would seem frugal.
            each = 10 * second[3] * SECONDS / 2 / max(second[0], 1)
            show(f"{name}: CPU for each frame analysed", each, "ms", most_cpu and 10 * most_cpu / fps)
            show(f"{name}: memory", megabytes(site.daemon), "MB")
            site.camera.fps = 30


def _passers_by(options: Namespace) -> list[Image]:
    if options.doorway:
        return [cv2.resize(image, (640, 480)) for _, image in islice(read_video(options.doorway), 30 * SECONDS)]
    frames = [wall.copy() for wall in empty_scene() * 30]
    for index, frame in enumerate(frames):
        for x, colour in ((7 * index - 100, (60, 50, 40)), (740 - 7 * index, (40, 60, 150))):
            cv2.ellipse(frame, (x, 380), (70, 200), 0, 0, 360, colour, -1)
            cv2.circle(frame, (x, 140), 45, (120, 150, 200), -1)
    return frames


def idle(options: Namespace, folder: Path) -> None:
    with _site(options, folder) as site:
        for name, frames in (("nobody", empty_scene()), ("passers-by", _passers_by(options))):
            jpegs = [encode(frame) for frame in frames]
            decoding = 30 * cpu_ms(lambda jpeg: decode_still(jpeg, "frame"), jpegs * 3) / 10
            site.camera.show(jpegs, loop=True)
            time.sleep(1)
            show(f"{name}, beyond {decoding:.1f}% for decoding", _watch(site, SECONDS)[3] - decoding, "% core", 10)


def large(options: Namespace, folder: Path) -> None:
    search(options, folder, ((100_000, 20),))
    with _site(options, folder, 100_000, liveness__mode="off", door__open_seconds=str(OPEN_SECONDS)) as site:
        show("first good frame to unlock, median of 5", np.median(_visits(site, 5)), "ms")
        site.camera.show(_in_frame((640, 480)), loop=True)
        visitor("bob")
        show("a look's latency", (usual := _watch(site, 3)[2]), "ms")
        enrol(site.daemon.state_dir, "bob")
        start = time.monotonic()
        wait_for(lambda: time.sleep(0.02) or site.daemon.status().eyes > 100_000)
        show("one more person: stored to live", time.monotonic() - start, "s", 1)
        show("a look's latency just after", _watch(site, 1)[2], "ms", 1.5 * usual)
        slow = [site.daemon.metric(f'kioskd_stage_seconds_bucket{{le="{le}",stage="total"}}') for le in ("0.5", "+Inf")]
        show("looks that took over 0.5 s", slow[1] - slow[0], "frames", 0)
        show_memory(site.daemon, 500)


def soak(options: Namespace, folder: Path) -> None:
    gap = [encode(frame) for frame in empty_scene()] * 15
    with _site(options, folder) as site:
        site.camera.show([*visitor("ada"), *gap, *visitor("stranger"), *gap, *visitor("photo"), *gap], loop=True)
        sizes = []
        for step in range(1, 11):
            time.sleep(6 * options.minutes)
            sizes.append(own_megabytes(site.daemon))
            show(f"memory after {step * options.minutes / 10:g} minutes", megabytes(site.daemon), "MB", 450)
            show("  their own", sizes[-1], "MB")
        show("growth of their own memory, first reading to last", sizes[-1] - sizes[0], "MB", 10)
        show("unlocks", len(site.unlocked()), "")
