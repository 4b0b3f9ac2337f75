"""This door, and the site's others."""

import asyncio
from datetime import UTC, datetime, timedelta

from aiohttp import web

from kioskd.web.context import ACTOR, ARRIVED, CONTEXT
from kioskd.web.exchange import reply
from kioskd.web.monitor import summary
from kioskd.web.threads import off_loop

PROMPT_HISTORY = timedelta(days=7)

routes = web.RouteTableDef()


@routes.get("/api/door")
async def describe(request: web.Request) -> web.Response:
    context = request.app[CONTEXT]
    policy = await off_loop(context.store.people.policy)
    door, checks = context.settings.door, context.kiosk.health()
    health = {"status": summary(checks), "parts": checks, "latency": context.feed.latency()}
    return reply({"door": door.id, "mode": door.mode, "lockdown": policy.lockdown, **health})


@routes.post("/api/unlock")
async def unlock(request: web.Request) -> web.Response:
    # Shielded, so that a client that hangs up cannot part an unlock from its audit entry.
    await asyncio.shield(request.app[CONTEXT].kiosk.unlock(request[ACTOR], request[ARRIVED]))
    return reply({"unlocked": True})


@routes.get("/api/prompts")
async def prompts(request: web.Request) -> web.Response:
    since = datetime.now(UTC) - PROMPT_HISTORY
    return reply({"prompts": await off_loop(request.app[CONTEXT].store.audit.prompts, since)})


@routes.get("/api/doors")
async def doors(request: web.Request) -> web.Response:
    return reply({"doors": await off_loop(request.app[CONTEXT].store.doors)})
