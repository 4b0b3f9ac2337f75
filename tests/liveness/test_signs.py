"""Through the real segmenter, matcher and visit."""

from dataclasses import replace
from functools import cache
from itertools import takewhile

import cv2
import numpy as np
import pytest
from msgspec import structs

from kioskd.access.evidence import strengths
from kioskd.camera.stills import read_still
from kioskd.camera.video import read_video
from kioskd.liveness import blink, passive, pupil, stiffness
from kioskd.liveness.gaze import turn
from kioskd.liveness.glints import glint_lag
from kioskd.liveness.sample import sample_of
from kioskd.synthetic.prints import TRICKS, degrade
from kioskd.synthetic.shots import clip, portrait
from tests.needs import shared_data
from tests.pupils import resize_pupil
from tools.liveness import (
    SMALL,
    answering,
    attack,
    blinking,
    cut_out,
    enrol,
    first_accept,
    glancing,
    narrowing,
    rendered_door,
    watch,
)

PERSON = 2
door = cache(rendered_door)


def sign(frames, fps):
    accept = first_accept(watch(door(PERSON), frames, fps))
    return accept and accept[1].sign


def acting(direct, fps=30, seconds=1.2, person=PERSON):
    return clip(person, seconds, fps=fps, size=SMALL, blinks=(), direct=direct)


def upol(person):
    paths = sorted(shared_data(f"upol/{person}/left").iterdir())
    return [cv2.resize(read_still(path), SMALL, interpolation=cv2.INTER_AREA) for path in paths[:2]]


@pytest.mark.parametrize(
    ("direct", "fps", "expected"),
    [
        (narrowing, 10, "pupil"),
        (narrowing, 60, "pupil"),
        (blinking, 30, "blink"),
        (glancing, 30, "glance"),
        (None, 30, None),
    ],
)
def test_a_rendered_eye_gets_in_by_what_it_does(direct, fps, expected):
    assert sign(acting(direct, fps), fps) == expected


def test_the_real_eye_gets_in_by_its_light_reflex():
    resting = [image for _, image in read_video(shared_data("video/eye-resting.mp4"))]
    frames = (frame for frame in read_video(shared_data("video/eye-light-reflex.mp4")) if frame[0] > 2.5)
    time, outcome = first_accept(enrol(resting[::60]).watch(frames))
    assert outcome.sign == "pupil" and 3 < time < 3.8


def test_a_colour_still_gets_in_once_its_pupil_is_made_to_move():
    still = upol("003")[0]
    pipeline = enrol([still])
    [eye] = pipeline.look(still).sighting.eyes
    frames = [resize_pupil(still, eye.pupil, eye.iris, 1 - 0.025 * step) for step in range(10)]
    assert first_accept(watch(pipeline, frames, 15))[1].sign == "pupil"
    assert not first_accept(watch(pipeline, [frames[0], frames[0], frames[-1], frames[-1]] * 5, 15))


@pytest.mark.parametrize("change", [{"dilation": 0.3}, {"openness": 0.85}, {"gaze_x": 0.2}])
def test_two_pictures_that_differ_in_just_one_way_are_no_sign(change):
    assert sign(acting(lambda t, pose: replace(pose, **change) if t % 0.6 > 0.3 else pose, 15, 2), 15) is None


def test_a_fade_between_two_pupil_sizes_is_no_sign():
    wide, narrow = (next(acting(lambda _, pose, d=d: replace(pose, dilation=d))) for d in (0.42, 0.37))
    assert sign([cv2.addWeighted(wide, 1 - step / 15, narrow, step / 15, 0) for step in range(16)], 15) is None


@pytest.mark.parametrize(("change", "noise", "counts"), [(0.028, 1, True), (0.028, 10, False), (0.04, 10, True)])
def test_the_slightest_pupil_change_counts_only_between_frames_that_are_surely_one_capture(change, noise, counts):
    """Noise of 10 moves the measured change by about 0.003, so any one take may fall on the other side of a limit."""
    still, rng = portrait(PERSON, size=SMALL), np.random.default_rng(0)
    [eye] = door(PERSON).look(still).sighting.eyes
    factors = 1 - np.linspace(0, change, 4) * eye.iris.radius / eye.pupil.radius
    pictures = [resize_pupil(still, eye.pupil, eye.iris, factor) for factor in factors]

    def take():
        looks = (door(PERSON).look(degrade(picture, noise, 95, rng)) for picture in pictures)
        return pupil._gradual(*(sample_of(0, look.sighting.eyes[0], None) for look in looks))

    takes = [take() for _ in range(11)]
    assert takes.count(counts) > len(takes) / 2, takes


@pytest.mark.parametrize(("person", "width", "share"), [(4, 0.75, 1), (6, 0.65, 1), (4, 9, 0.7)])
def test_a_lid_that_leaves_the_pictures_own_lashes_in_place_is_no_blink(person, width, share):
    """It is narrower than the iris, as a fingertip is, or the picture shows through it, as in a fade."""
    picture, lid = (list(acting(direct, 15, person=person)) for direct in (None, blinking))
    [iris] = door(person).look(picture[0]).irises
    cover = share * (abs(np.arange(SMALL[0]) - iris.x) < width * iris.radius)[:, None]
    frames = [
        np.rint(cover * over + (1 - cover) * under).astype(np.uint8) for over, under in zip(lid, picture, strict=True)
    ]
    assert first_accept(watch(door(person), lid, 15))
    assert not first_accept(watch(door(person), frames, 15))


def test_the_straight_edge_of_a_second_picture_is_no_lid():
    frames = list(acting(None, 15, person=4))
    [iris] = door(4).look(frames[0]).irises
    sheet = np.pad(frames[0][: round(iris.y - 1.1 * iris.radius)], ((200, 0), (0, 0), (0, 0)), "edge")
    for index, frame in enumerate(frames):
        edge = round(iris.y - iris.radius * (0.85 - 0.6 * max(0, 1 - abs(index - 7) / 4)))
        frame[:edge] = sheet[-edge:]
    looks = list(watch(door(4), frames, 15))
    assert first_accept(looks, "off")
    assert not first_accept(looks)


@pytest.mark.parametrize(("feigned", "headroom"), [("blink", 9), ("blink", 0.03), ("glance", 9)])
def test_lids_cut_from_a_second_print_are_no_sign(feigned, headroom, monkeypatch):
    prints = [portrait(person, size=SMALL, infrared=person % 2) for person in (3, 6, 11)]
    attempts = [cut_out(picture, feigned, seed, 15, headroom) for picture in prints for seed in (0, 3)]
    assert not any(first_accept(looks) for looks in attempts if looks)
    monkeypatch.setattr(blink, "supple", lambda *_: True)
    monkeypatch.setattr(passive, "glint_lag", lambda *_: 0)
    monkeypatch.setattr(passive, "glint_place", lambda sample: sample.time)
    signs = {accept[1].sign for looks in attempts if looks and (accept := first_accept(looks))}
    assert signs == {feigned}, "some must be that sign in every other way"


@pytest.mark.parametrize(("lag", "bends"), [(0, False), (1.3, False), (3, True)])
def test_a_short_piece_of_lid_must_bend_by_more_than_its_own_noise(lag, bends, monkeypatch):
    """`lag` is in pixels, at one iris radius aside."""
    monkeypatch.setattr(stiffness, "STRIPS", [min(stiffness.STRIPS)])
    rest = sample_of(0, door(4).look(portrait(4, size=SMALL)).sighting.eyes[0], None)
    rows, columns = np.indices(rest.close_up.grey.shape, np.float32)
    aside = (columns - rest.iris.x) / rest.iris.radius
    grey, opening = (
        cv2.remap(plane, columns, rows - 12 + lag * aside**2, cv2.INTER_LINEAR)
        for plane in (rest.close_up.grey, rest.close_up.opening)
    )
    lowered = replace(rest, close_up=structs.replace(rest.close_up, grey=grey, opening=opening))
    assert blink.supple(rest, [lowered]) == bends


def paper_lid(person, way, top=np.inf, zoom=1.0):
    """Samples before and after a lid slid down a print that came `zoom` times nearer. Above `top` it is other paper."""
    picture = portrait(person, size=SMALL, infrared=person % 2)
    [eye] = door(person).look(picture).sighting.eyes
    rest, iris = sample_of(0, eye, None), eye.iris
    x, y = (np.arange(SMALL[0]) - iris.x) / iris.radius, (np.arange(SMALL[1])[:, None] - iris.y) / iris.radius
    above, drop = np.polyval(rest.lid_curve, x) - y, round(way * iris.radius)
    piece, card, moved = np.roll(above > -0.15, drop, axis=0), np.roll(above > top, drop, axis=0), picture.copy()
    moved[piece], moved[card] = np.roll(picture, drop, axis=0)[piece], picture[::-1][card]
    moved = cv2.warpAffine(moved, cv2.getRotationMatrix2D((iris.x, iris.y), 0, zoom), SMALL)
    return rest, sample_of(0.2, door(person).look(moved).sighting.eyes[0], None)


@pytest.mark.parametrize("person", [4, 6])
@pytest.mark.parametrize("trick", [{}, {"zoom": 1.12}, {"zoom": 0.9}, {"top": 0.12}], ids=str)
def test_paper_is_known_though_it_is_cut_thin_or_changes_its_distance(person, trick):
    assert stiffness._slid(*paper_lid(person, 0.4, **trick))


@pytest.mark.parametrize(
    ("name", "begins", "ends"),
    [("eye-light-reflex", 1.0, 2.15), ("eye-infrared", 36.6, 38.3), ("eye-infrared", 42.4, 44.2)],
)
def test_a_real_blink_counts_whichever_frames_are_examined_and_however_the_lid_is_rounded(name, begins, ends):
    recording = takewhile(lambda frame: frame[0] <= ends, read_video(shared_data(f"video/{name}.mp4")))
    frames = [frame for frame in recording if frame[0] >= begins]
    looks = list(enrol([frames[0][1], frames[-1][1]]).watch(frames))
    for start in range(3):
        rng, samples = np.random.default_rng(start), []
        for now, look in looks[start:]:
            for eye, found in zip(look.sighting.eyes, look.searched, strict=True):
                samples.append(sample_of(now, eye, found and strengths(found)))
                vars(samples[-1])["droop"] = samples[-1].droop + rng.uniform(-0.013, 0.013)  # half a pixel
        check = passive.PassiveCheck()
        assert "blink" in (check.answered(samples[: end + 1], "owner", 5) for end in range(len(samples)))


def test_a_pupil_that_is_traced_in_the_wrong_place_leaves_no_glints_behind():
    """A finger near the pupil does that."""
    [eye] = door(PERSON).look(portrait(PERSON, size=SMALL)).sighting.eyes
    true = sample_of(0, eye, None)
    pushed = replace(true, pupil=structs.replace(true.pupil, y=true.pupil.y + 4))
    assert glint_lag(true, pushed, turn(true, pushed)) is None


def test_a_live_eye_spliced_between_frames_of_a_picture_lends_it_nothing():
    picture, own = acting(None, 15), acting(narrowing, 15, person=4)
    assert sign([frame for pair in zip(picture, own, strict=True) for frame in pair], 30) is None


@pytest.mark.parametrize("source", ["rendered", "upol"])
@pytest.mark.parametrize(("seed", "trick"), list(enumerate([*TRICKS, "finger", "finger", "swap"])))
def test_a_picture_that_matches_is_not_accepted(source, seed, trick):
    pictures = upol("003") if source == "upol" else [portrait(PERSON, shot, size=SMALL) for shot in (1, 2)]
    looks = attack(pictures, trick, seed, seconds=2, fps=10)
    assert looks, "it must match with liveness off"
    assert not first_accept(looks)


def test_a_pupil_that_answers_the_flashes_gets_in_and_its_recording_does_not():
    frames, hear = answering(PERSON, 15, 2.6)
    recording = []
    looks = (recording.append(look) or look for look in watch(door(PERSON), frames, 15))
    time, outcome = first_accept(looks, "flash", hear=hear)
    assert outcome.sign == "flash" and time <= 2.5
    assert first_accept(recording, "passive")
    assert not any(first_accept(recording, "flash", seed=seed) for seed in range(1, 11))
