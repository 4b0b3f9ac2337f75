"""Scores strangers whose corneas all mirror one scene, at a door with one resident.

    python -m tools.reflections SET... [--scenes N] [--seed N]

Each scene is laid on the real stills of eight people in linear light, and lies exactly alike on all of them, which is
the worst case. Its strength is its mean brightness over the iris's own. Each of them in turn is the resident, enrolled
from up to three stills, and everyone's next still is shown. A stranger who is accepted is shown again with the scene
moved, as by a glance. The scenes are new ones of the kinds that the coder was trained on.
"""

import argparse
from itertools import groupby, islice
from pathlib import Path

import cv2
import numpy as np

from kioskd.arrays import Array, Image
from kioskd.camera.stills import read_still
from kioskd.features.code import GAMMA
from kioskd.mcs.gallery import Gallery
from kioskd.mcs.recogniser import Features, Recogniser
from kioskd.pipeline.inline import Pipeline
from kioskd.research.labelled import read_set
from kioskd.synthetic.noise import blur, ramp
from kioskd.vision.scaling import in_colour
from kioskd.vision.types import Eye
from tools.training import scenery

PEOPLE = 8
STRENGTHS = (0.1, 0.2, 0.4, 0.8)
THRESHOLD = 5
GLANCES = (0.04, 0.08, 0.16)
"""How far the scene moves over the iris, in its radii. A glance of 10° gives about the last."""

Still = tuple[Image, Eye]


def mirroring(image: Image, eye: Eye, scene: Array) -> Image:
    """The image of this eye with the scene's light on its cornea."""
    iris, seen = eye.iris, eye.close_up
    step = scenery.SPAN * iris.radius / scenery.SIDE
    placing = np.array([[step, 0, iris.x - step * scenery.SIDE / 2], [0, step, iris.y - step * scenery.SIDE / 2]])
    cornea = ramp(0.95 - np.hypot(*(np.indices(scene.shape) / scenery.SIDE - 0.5)) * scenery.SPAN, 0.1)
    laid = cv2.warpAffine(blur(scene, 0.4 / step) * cornea, placing, image.shape[1::-1])
    own = (np.median(seen.grey[seen.visible > 127]) / 255) ** GAMMA
    light = cv2.pow(in_colour(image) / np.float32(255), GAMMA) + np.float32(own * laid)[..., None]
    return cv2.convertScaleAbs(cv2.pow(light, 1 / GAMMA), alpha=255)


def strengths(pipeline: Pipeline, people: list[list[Still]], scene: Array, glance: float = 0) -> Array:
    """Of each person's still against each resident. 0 where the gate refuses the still or the enrolment."""

    def features(still: Still, laid: Array) -> Features | None:
        return next(iter(pipeline.look(mirroring(*still, laid)).features), None)

    moved = np.roll(scene, round(glance * scenery.SIDE / scenery.SPAN), axis=1)
    probes, found = [features(each[-1], moved) for each in people], np.zeros((len(people), len(people)))
    for column, (*enrolled, _) in enumerate(people):
        if usable := list(filter(None, (features(still, scene) for still in enrolled))):
            gallery = Gallery(pipeline.recogniser)
            gallery.add("resident", "left", pipeline.recogniser.template(usable))
            found[:, column] = [gallery.search(probe)[0].strength if probe else 0 for probe in probes]
    return found


def stills(root: Path, pipeline: Pipeline) -> list[list[Still]]:
    people = []
    for _, labels in groupby(read_set(root).labels, key=lambda label: label.person):
        first = next(groupby(labels, key=lambda label: (label.eye, label.session)))[1]
        seen = [(image := read_still(label.path), pipeline.segmenter(image)) for label in islice(first, 4)]
        if len(usable := [(image, each.eyes[0]) for image, each in seen if not each.refusal]) >= 3:
            people.append(usable)
    return people


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--scenes", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    pipeline, rng = Pipeline(Recogniser()), np.random.default_rng(options.seed)
    header = ["Set", "Strength", "Residents accepted, %", "Strangers", "Accepted", *(f"Also at {n}" for n in GLANCES)]
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    own = np.eye(PEOPLE, dtype=bool)
    for root in options.sets:
        everyone = stills(root, pipeline)
        for strength in STRENGTHS:
            residents, wrong = 0, np.zeros(1 + len(GLANCES), int)
            for _ in range(options.scenes):
                people = [everyone[each] for each in rng.choice(len(everyone), PEOPLE, replace=False)]
                scene = strength * scenery.scene(rng)
                accepted = strengths(pipeline, people, scene) >= THRESHOLD
                residents += accepted[own].sum()
                if (let_in := accepted & ~own).any():
                    again = (strengths(pipeline, people, scene, glance) >= THRESHOLD for glance in GLANCES)
                    wrong += [np.sum(let_in & each) for each in (let_in, *again)]
            share, strangers = 100 * residents / (PEOPLE * options.scenes), options.scenes * np.sum(~own)
            print(f"| {root.name} | {strength} | {share:.0f} | {strangers:,} |", *(f"{n} |" for n in wrong), flush=True)


if __name__ == "__main__":
    main()
