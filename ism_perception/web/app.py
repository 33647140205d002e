"""The page's server. A request names an action and a place, and the answer is all that the page then shows."""

import os
import socket
import sqlite3
from collections.abc import Callable
from typing import Any

from flask import Flask, Response, abort, request, send_file
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from ism_perception.annotate.sam import Prompt
from ism_perception.annotate.teaching.session import Place, Session
from ism_perception.annotate.teaching.trainer import Trainer
from ism_perception.core.frame import MAX_SIDE
from ism_perception.errors import InputError
from ism_perception.web.view import view

HOST = "127.0.0.1"
_AHEAD = 12
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(session: Session, trainer: Trainer) -> Flask:
    """The page and its interface, which docs/teaching.md describes."""
    app = Flask(__name__)
    # Another site could point its own name at loopback, so only these names are answered.
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=16_384)
    store, actions = session.store, _actions(session, trainer)

    @app.before_request
    def refuse_other_origins() -> None:
        ours = f"http://{request.host}"
        if request.headers.get("Origin", ours) != ours or (
            request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        ):
            abort(403, "only this page may ask; type its address into the browser")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def explain_refusal(error: HTTPException) -> ResponseReturnValue:
        return {"error": error.description}, error.code or 500

    @app.errorhandler(InputError)
    def explain_input(error: InputError) -> ResponseReturnValue:
        return {"error": str(error)}, 400

    @app.errorhandler(OSError)
    @app.errorhandler(sqlite3.OperationalError)
    def explain_disk(error: Exception) -> ResponseReturnValue:
        return {"error": f"the data set's folder cannot be used: {error}"}, 500

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/frames/<frame_id>.<any(png, jpg):suffix>")
    def picture(frame_id: str, suffix: str) -> Response:
        return send_file(store.picture(store.frames.get(frame_id) or abort(404), f".{suffix}").resolve())

    @app.get("/api/state")
    def state() -> ResponseReturnValue:
        frame_id = request.args.get("frame", "")
        return show(Place(frame_id if frame_id in store.frames else next(iter(store.frames)), request.args.get("mark")))

    @app.post("/api/<action>")
    def act(action: str) -> ResponseReturnValue:
        run, body = actions.get(action) or abort(404), request.get_json()
        if not isinstance(body, dict):
            raise InputError("expected a JSON object")
        place = Place(session.frame(_text(body, "frame")).id, _text(body, "mark") or None)
        return show(run(place, body) or place)

    def show(place: Place) -> dict[str, Any]:
        frame = session.frame(place.frame)
        # Training needs the processor, and a review jumps between frames.
        ahead = [] if trainer.busy or session.pending(frame) else session.open_frames_from(frame.id)[:_AHEAD]
        session.encoder.prepare([store.picture(each) for each in (frame, *ahead)])
        return view(session, trainer, place)

    return app


def listen(port: int) -> socket.socket:
    """A socket on loopback. Port 0 takes any free one."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); name another with --port"
        ) from None


def serve(app: Flask, listener: socket.socket) -> BaseWSGIServer:
    """A server for `app` that does not log every request."""

    class Quiet(WSGIRequestHandler):
        def log_request(self, *_: object, **__: object) -> None:
            pass

    host, port = listener.getsockname()
    return make_server(host, port, app, threaded=True, request_handler=Quiet, fd=listener.fileno())


def _actions(session: Session, trainer: Trainer) -> dict[str, Callable[[Place, dict[str, Any]], Place | None]]:
    def click(body: dict[str, Any], on_mask: bool) -> tuple[int, int, bool]:
        x, y = _pixels(body, "point", 2)
        return x, y, on_mask

    def prompt(body: dict[str, Any]) -> Prompt:
        if "box" not in body:
            return Prompt(clicks=(click(body, True),))
        x0, y0, x1, y1 = _pixels(body, "box", 4)
        return Prompt(box=(x0, y0, x1, y1))

    return {
        "object": lambda place, body: session.add(place.frame, "object", _text(body, "name"), prompt(body)),
        "part": lambda place, body: session.add(place.frame, "part", _text(body, "name"), prompt(body)),
        "ignore": lambda place, body: session.add(place.frame, "ignore", "", prompt(body)),
        "add": lambda place, body: session.correct(place, click(body, True)),
        "subtract": lambda place, body: session.correct(place, click(body, False)),
        "other-shape": lambda place, _: session.other_shape(place),
        "delete": lambda place, _: session.delete(place),
        "rename": lambda _, body: session.rename(_text(body, "old"), _text(body, "name")),
        "done": lambda place, body: session.finish(place.frame, _text(body, "name")),
        "reopen": lambda place, _: session.reopen(place.frame),
        "undo": lambda *_: session.step(back=True),
        "redo": lambda *_: session.step(back=False),
        "train": lambda *_: trainer.start(),
        "stop": lambda *_: trainer.stop(),
        "review": lambda *_: next(iter(session.queue()), None),
        "accept": lambda place, body: session.review(place, "accept", _text(body, "name") or None),
        "reject": lambda place, _: session.review(place, "reject"),
        "skip": lambda place, _: session.review(place, "skip"),
    }


def _text(body: dict[str, Any], key: str) -> str:
    if not isinstance(value := body.get(key) or "", str):
        raise InputError(f"expected text as {key}, got {value!r:.60}")
    return value


def _pixels(body: dict[str, Any], key: str, count: int) -> list[int]:
    values = body.get(key)
    if not (
        isinstance(values, list)
        and len(values) == count
        and all(type(value) in (int, float) and abs(value) <= MAX_SIDE for value in values)
    ):
        raise InputError(f"expected {count} numbers of pixels as {key}, got {values!r:.60}")
    return [round(value) for value in values]
