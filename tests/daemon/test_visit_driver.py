"""Cards and frames in, unlocks out: the visit and the gatekeeper together."""

import asyncio
from datetime import UTC, datetime, timedelta
from time import monotonic, sleep

import pytest

from kioskd.daemon import audit_writer, visit_driver
from kioskd.pipeline.messages import Matched
from kioskd.runtime.events import Alarm, CardRefused, CardShown, Decided
from kioskd.store.audit import Entry
from kioskd.vision.types import Sighting
from tests.access.test_visit import ADA, BOB
from tests.brokers import flood, until

FPS = 10


@pytest.fixture(autouse=True)
def quick_cards(monkeypatch):
    monkeypatch.setattr(visit_driver, "CARD_SECONDS", 0)
    monkeypatch.setattr(visit_driver, "RECALL_SECONDS", 30)


async def show(door, start, end, *looks, card=None):
    """On the visit's clock, without waiting."""
    eyes, found = tuple(eye for eye, _ in looks), tuple(candidates for _, candidates in looks)
    for frame in range(round(start * FPS), round(end * FPS)):
        if card:
            door.state.events.publish(CardShown(card))
            await asyncio.sleep(0.002)
        matched = Matched(Sighting(eyes, None), ({},) * len(eyes), found, door.driver.visits.claimed)
        door.driver.see(frame / FPS, matched, asyncio.get_running_loop().time(), 10**9)
        await door.gatekeeper.finish()


async def test_a_card_held_on_the_reader_gives_one_unlock(open_door):
    async with open_door() as door:
        door.store.people.update("ada", {"card": "4711"})
        door.state.events.publish(CardShown("4711"))
        await until(lambda: door.driver.visits.claimed)
        await show(door, 0, 12, ADA, card="4711")
        assert await door.unlocked() == ["ada"]


async def test_a_card_that_comes_while_the_eyes_unlock_is_on_its_way_gives_no_second(open_door, monkeypatch):
    async with open_door() as door:
        door.store.people.update("ada", {"card": "4711"})
        admit, loop = door.store.admit, asyncio.get_running_loop()

        def slowly(*arguments, **options):
            loop.call_soon_threadsafe(door.state.events.publish, CardShown("4711"))
            sleep(0.2)
            return admit(*arguments, **options)

        monkeypatch.setattr(door.store, "admit", slowly)
        await show(door, 0, 12, ADA)
        assert await door.unlocked() == ["ada"]


async def test_a_card_left_on_the_reader_keeps_nobody_else_out(open_door):
    async with open_door() as door:
        door.store.people.update("ada", {"card": "4711"})
        door.state.events.publish(CardShown("4711"))
        await until(lambda: door.driver.visits.claimed)
        await show(door, 0, 12, card="4711")
        assert door.driver.visits.claimed is None
        await show(door, 12, 13, BOB, card="4711")
        assert await door.unlocked() == ["bob"]


@pytest.mark.parametrize("eye_first", [False, True])
async def test_a_card_alone_and_its_holders_eye_give_one_unlock(open_door, eye_first):
    async with open_door() as door:
        door.store.people.update("ada", {"card": "4711", "entry": "card"})
        await show(door, 0, 1, ADA if eye_first else (ADA[0], None))
        door.state.events.publish(CardShown("4711"))
        await until(lambda: door.published(Decided))
        await asyncio.sleep(0.2)
        await show(door, 1, 20, ADA)
        assert await door.unlocked() == ["ada"]


async def test_someone_refused_in_a_lockdown_is_told_so_and_gets_in_once_it_ends(open_door):
    async with open_door() as door:
        door.store.people.set_lockdown(True)
        await show(door, 0, 2, ADA)
        assert (door.state.prompt, await door.unlocked()) == ("not_allowed", [])
        door.store.people.set_lockdown(False)
        await show(door, 2, 20, ADA)
        assert await door.unlocked() == ["ada"]


async def test_someone_whose_unlock_failed_is_tried_again(open_door):
    async with open_door() as door:
        door.state.report("broker", "away")
        await show(door, 0, 2, ADA)
        assert door.state.prompt == "unlock_failed"
        door.state.report("broker", None)
        await show(door, 2, 20, ADA)
        assert [decided.unlock for decided in door.published(Decided)] == ["failed", "sent"]


async def test_someone_whose_unlock_is_not_confirmed_is_told_so_and_gets_no_second(open_door):
    async with open_door(controller="tasmota", device="front", confirm_seconds=0.2) as door:
        await show(door, 0, 1, ADA)
        await until(lambda: "controller" in door.state.faults)
        await show(door, 1, 20, ADA)
        assert (door.state.prompt, await door.unlocked()) == ("unlock_failed", ["ada"])


async def test_someone_who_comes_back_to_an_open_door_is_not_left_before_a_shut_one(open_door):
    async with open_door(open_seconds=10) as door:
        await show(door, 0, 1, ADA)
        await show(door, 1, 4)
        await show(door, 4, 9, ADA)
        assert (door.state.prompt, await door.unlocked()) == ("door_open", ["ada"])
        await show(door, 9, 30, ADA)
        assert await door.unlocked() == ["ada", "ada"]


async def test_an_unknown_card_is_audited_once_and_a_flood_of_them_is_cut_short(open_door, monkeypatch):
    monkeypatch.setattr(audit_writer, "MOST_A_MINUTE", 3)
    async with open_door() as door:
        for number in ["7"] * 50 + ["8", "9", "10", "11"]:
            door.state.events.publish(CardShown(number))
            await asyncio.sleep(0)
        await until(lambda: door.published(CardRefused))
        door.store.people.update("ada", {"card": "4711"})
        door.state.events.publish(CardShown("4711"))
        await until(lambda: door.driver.visits.claimed)
        assert [entry.detail for entry in await door.entries("card")] == ["7", "8", "9"]


@pytest.mark.parametrize(("way", "claimed", "refusals"), [("eye", "ada", []), ("card", None, ["card_blocked"])])
async def test_a_flood_hides_no_card_and_no_opening_and_opens_nothing(open_door, way, claimed, refusals):
    noise = [("kioskd/main/card", str(number)) for number in range(10_000, 13_000)]
    news = [("kioskd/main/contact", "open"), ("kioskd/main/card", "4711"), ("kioskd/main/contact", "closed")]
    async with open_door() as door:
        door.store.people.update("ada", {"card": "4711", "entry": way})
        await asyncio.to_thread(flood, door.broker.port, noise[:2000] + news + noise[2000:])
        await until(lambda: len(door.published(Alarm)) == 2 and (door.driver.visits.claimed or door.published(Decided)))
        assert {alarm.alarm for alarm in door.published(Alarm)} == {"card_guessing", "forced"}
        assert (door.driver.visits.claimed, [each.denial for each in door.published(Decided)]) == (claimed, refusals)
        assert await door.unlocked() == []


@pytest.mark.parametrize(
    ("ago", "unlocked", "away", "unlocks"),
    [(20, True, 0, []), (20, None, 0, []), (20, True, 2, ["ada"]), (20, False, 0, ["ada"]), (200, True, 0, ["ada"])],
)
async def test_someone_who_stays_through_a_restart_gets_no_second_unlock(open_door, ago, unlocked, away, unlocks):
    async with open_door() as door:
        then = datetime.now(UTC) - timedelta(seconds=ago)
        door.store.audit.record(Entry(kind="visit", time=then, decision="accept", person="ada", unlocked=unlocked))
        for minutes in range(60, 80):  # from before the clock was set back
            later = then + timedelta(minutes=minutes)
            door.store.audit.record(Entry(kind="visit", time=later, decision="accept", person="bob", unlocked=True))
        await door.driver.recall(door.store)
        now = monotonic()
        await show(door, now, now + away)
        await show(door, now + away, now + away + 2, ADA)
        assert await door.unlocked() == unlocks
