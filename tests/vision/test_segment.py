import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kioskd.synthetic.render import paint_eye, skin_colour
from kioskd.synthetic.scene import Lighting, Pose
from kioskd.synthetic.sensor import expose
from kioskd.synthetic.shots import identity_of, portrait
from kioskd.vision import locate
from kioskd.vision.overlay import draw_overlay, visible_mask
from kioskd.vision.scaling import view
from kioskd.vision.segment import Segmenter
from kioskd.vision.types import Ellipse
from tests.needs import shared_data

segment = Segmenter()


def frame(size, *poses, infrared=False):
    rng, identity = np.random.default_rng(5), identity_of(2)
    lighting = Lighting(rng, infrared, harshness=0.1)
    canvas = np.tile(skin_colour(identity, lighting), (1, size[1], size[0]))
    truths = [paint_eye(canvas, identity, pose, lighting) for pose in poses]
    return expose(canvas, poses[0], lighting, rng), truths


def assert_found(eye, truth):
    for found, true in ((eye.iris, truth.iris), (eye.pupil, truth.pupil)):
        error = math.dist((found.x, found.y), (true.x, true.y)) + abs(found.half_width - true.half_width)
        assert error < 0.07 * truth.iris.radius


@pytest.mark.parametrize(
    ("size", "pose"),
    [
        ((640, 480), Pose(320, 240, 100)),
        ((640, 480), Pose(320, 240, 225, dilation=0.25)),
        ((320, 240), Pose(200, 100, 37, roll=0.3, mirrored=True)),
        ((480, 640), Pose(200, 400, 70, gaze_x=0.4, dilation=0.62)),
        ((1920, 1080), Pose(1500, 300, 37)),
        ((3840, 2160), Pose(700, 1700, 37)),
    ],
)
@pytest.mark.parametrize("infrared", [False, True])
def test_finds_the_iris_at_any_size(size, pose, infrared):
    image, (truth,) = frame(size, pose, infrared=infrared)
    (eye,) = segment(image).eyes
    assert_found(eye, truth)
    assert eye.record.infrared == infrared


@pytest.mark.parametrize("size", [(1280, 720), (1280, 960), (1920, 1080), (3840, 2160)])
def test_the_smallest_iris_is_looked_for_at_a_size_that_the_finder_is_sure_of(size):
    assert 35 / min(locate.zooms(np.empty(size[::-1], np.uint8))) >= 6


def test_finds_an_iris_that_fills_a_4k_frame():
    image, (truth,) = frame((960, 540), Pose(480, 270, 255))
    (eye,) = segment(cv2.resize(image, None, fx=4, fy=4)).eyes
    assert eye.iris.half_width == pytest.approx(4 * truth.iris.half_width, rel=0.04)
    assert eye.refusal is None


def test_finds_both_eyes_and_follows_them():
    one = Pose(880, 360, 48)
    image, truths = frame((1280, 720), replace(one, x=390, mirrored=True), one)
    first = segment(image)
    followed = segment(image, [Ellipse(eye.iris.x + 20, eye.iris.y - 9, 55, 55) for eye in first.eyes])
    for sighting in (first, followed):
        for eye, truth in zip(sorted(sighting.eyes, key=lambda eye: eye.iris.x), truths, strict=True):
            assert_found(eye, truth)


def test_searches_the_frame_when_the_followed_eye_has_gone():
    image, (truth,) = frame((640, 480), Pose(460, 300, 50))
    (eye,) = segment(image, [Ellipse(70, 70, 50, 50), Ellipse(-900, 70, 50, 50)]).eyes
    assert_found(eye, truth)


def test_the_mask_is_the_visible_iris():
    image, (truth,) = frame((640, 480), Pose(320, 240, 100, openness=0.8))
    found, true = visible_mask(image, segment(image)) == 255, truth.maps[3] > 0.5
    assert (found & true).sum() / (found | true).sum() > 0.85


def test_a_tinted_infrared_frame_is_not_colour():
    tinted = (portrait(1, infrared=True)[..., None] * [0.95, 0.7, 0.9]).astype(np.uint8)
    assert segment(tinted).eyes[0].record.infrared


@given(st.integers(1, 700), st.integers(1, 700), st.booleans(), st.sampled_from([1, 40, 256]))
def test_any_frame_without_an_eye_is_refused_and_can_be_drawn(height, width, colour, levels):
    image = np.random.default_rng(height).integers(0, levels, (height, width, 3)[: 2 + colour], np.uint8)
    sighting = segment(image)
    assert sighting.refusal
    assert draw_overlay(image, sighting).size
    assert visible_mask(image, sighting).shape == (height, width)


@pytest.mark.parametrize("scale", [0.5, 1.0, 2.3, 7.0])
def test_a_view_shows_the_place_that_it_names(scale):
    across = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    assert view(across, 31.0, 20.0, scale, 16, 16)[8] == pytest.approx(31 + scale * np.arange(16), abs=1.6)


@pytest.mark.parametrize("moment", [-1e-9, 0, 1e-9])
def test_the_moments_of_one_pixel_make_a_point(moment):
    point = Ellipse.from_shape(3, 4, moment * np.eye(2))
    assert 0 < point.b <= point.a < 0.01


def test_no_frame_of_a_real_room_has_an_eye():
    video, frames = cv2.VideoCapture(str(shared_data("video/no-eye-room.mp4"))), 0
    while (image := video.read()[1]) is not None:
        frames += 1
        assert not segment(image).eyes, f"frame {frames}"
    assert frames == 1394
