"""Who is asking: an operator with a session cookie, or a program with a token."""

import asyncio
import hmac
import math
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from msgspec import Struct

from kioskd.store.audit import Entry
from kioskd.web import login
from kioskd.web.context import ACTOR, ARRIVED, CONTEXT
from kioskd.web.exchange import body, reply
from kioskd.web.guards import is_private
from kioskd.web.threads import off_loop

CSRF_HEADER = "X-CSRF-Token"
NO_PASSWORD = "No password is set yet. Run `kioskd password` on the kiosk."

routes = web.RouteTableDef()
_verifier = ThreadPoolExecutor(1, "argon2")  # Each check takes 64 MB and a core, so they queue.


class Credentials(Struct):
    password: str


def _cookie(request: web.Request) -> str:
    """Cookies ignore ports, and one machine may serve several doors."""
    return f"kioskd-{request.url.port}"


async def session_of(request: web.Request) -> login.Session | None:
    context = request.app[CONTEXT]
    if not (key := request.cookies.get(_cookie(request))):
        return None
    return context.sessions.find(key, await off_loop(context.store.operators.password_hash))


async def actor_of(request: web.Request) -> str | None:
    scheme, _, token = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() == "bearer":
        find = request.app[CONTEXT].store.operators.token_label
        label = await off_loop(find, token.strip()) if token.isascii() else None
        return label and f"token {label}"
    if not (session := await session_of(request)):
        return None
    given = request.headers.get(CSRF_HEADER, "")
    if request.method != hdrs.METH_GET and not (given.isascii() and hmac.compare_digest(given, session.csrf)):
        raise web.HTTPForbidden(text=f"{CSRF_HEADER} is missing or wrong: reload the page")
    return "console"


@web.middleware
async def require_operator(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.path.startswith("/api/"):
        request[ARRIVED] = monotonic()
        if not (actor := await actor_of(request)):
            raise web.HTTPUnauthorized(text="log in, or send a token", headers={hdrs.WWW_AUTHENTICATE: "Bearer"})
        request[ACTOR] = actor
    return await handler(request)


@routes.get("/login")
async def login_state(request: web.Request) -> web.Response:
    context = request.app[CONTEXT]
    if session := await session_of(request):
        return reply({"csrf": session.csrf})
    return reply({"notice": "" if await off_loop(context.store.operators.password_hash) else NO_PASSWORD})


@routes.post("/login")
async def log_in(request: web.Request) -> web.Response:
    context, address = request.app[CONTEXT], request.remote or ""
    password = (await body(request, Credentials)).password
    if not (password_hash := await off_loop(context.store.operators.password_hash)):
        raise web.HTTPForbidden(text=NO_PASSWORD)
    if wait := math.ceil(context.throttle.attempt(address)):
        text = f"Too many wrong passwords. Try again in {wait} s."
        raise web.HTTPTooManyRequests(text=text, headers={hdrs.RETRY_AFTER: str(wait)})
    right = await asyncio.get_running_loop().run_in_executor(_verifier, login.verify, password_hash, password)
    entry = Entry(kind="login", reason="logged_in" if right else "wrong_password", actor="console", detail=address)
    await off_loop(context.store.audit.record, entry)
    if not right:
        raise web.HTTPForbidden(text="Wrong password.")
    context.throttle.forgive(address)
    session = context.sessions.start(password_hash)
    response = reply({"csrf": session.csrf})
    response.set_cookie(_cookie(request), session.key, httponly=True, samesite="Strict", secure=is_private(request))
    return response


@routes.post("/api/logout")
async def log_out(request: web.Request) -> web.Response:
    request.app[CONTEXT].sessions.end(request.cookies.get(_cookie(request), ""))
    response = reply({})
    response.del_cookie(_cookie(request))
    return response
