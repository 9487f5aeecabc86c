"""The studio's page and its requests. It answers on the loopback alone, and only to its token."""

import json
import logging
import os
import re
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any

import numpy as np
from flask import Flask, Response, abort, request, send_file
from jinja2 import Environment, PackageLoader, PrefixLoader, StrictUndefined
from pydantic import BaseModel, NonNegativeInt, ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from stages.runtime.errors import InputError, PipelineError
from stages.studio.scene import BLOCK, Scene
from stages.studio.session import Session

LOOPBACK = "127.0.0.1"
OWN_HOST = r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?"
"""With any port, since a tunnel may end at another."""
MAX_REQUEST_BYTES = 2**20
POLICY = (
    "default-src 'none'; connect-src 'self'; img-src data:; style-src 'nonce-{0}'; "
    "script-src 'nonce-{0}'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)


class Edit(BaseModel):
    scene: NonNegativeInt = 0
    points: list[tuple[NonNegativeInt, NonNegativeInt]] = []
    """Each as its cell and its place in that."""
    rows: list[NonNegativeInt] = []
    name: str = ""
    new: str = ""
    objects: bool = False


@contextmanager
def serving(session: Session, port: int) -> Iterator[str]:
    """Serve the page during the block, and yield its address. Port 0 is any free one."""
    token = secrets.token_urlsafe(24)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Its lines would hold the token.
    try:
        listening = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"--port {port}: {os.strerror(error.errno or 0)}. Choose another."
        ) from error
    with listening:
        port = listening.getsockname()[1]
        server = make_server(LOOPBACK, port, _app(session, token), True, fd=listening.fileno())
        Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{port}/?token={token}"
        finally:
            server.shutdown()


def _app(session: Session, token: str) -> Flask:
    app, nonce = Flask(__name__, static_folder=None), secrets.token_urlsafe(16)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    def scene_at(number: int) -> Scene:
        return session.scenes[number] if number < len(session.scenes) else abort(404)

    @app.before_request
    def refuse_strangers() -> None:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        is_fetched_by_another_site = (
            request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
            and request.headers.get("Sec-Fetch-Mode") != "navigate"
        )
        is_own = re.fullmatch(OWN_HOST, host) and origin in (None, f"http://{host}")
        if not is_own or is_fetched_by_another_site:
            abort(403, "The studio answers only its own page.")
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the whole address that `e3dpc studio` has printed, with its token.")

    @app.after_request
    def keep_private(response: Response) -> Response:
        response.headers.update(
            {
                "Content-Security-Policy": POLICY.format(nonce),
                "Cross-Origin-Resource-Policy": "same-origin",
                "Referrer-Policy": "same-origin",
                "X-Content-Type-Options": "nosniff",
                "Cache-Control": "no-store",
            }
        )
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    @app.errorhandler(OSError)
    @app.errorhandler(PipelineError)
    @app.errorhandler(ValidationError)
    def failed(error: Exception) -> Response:
        return Response(str(error).encode(errors="replace"), 400, mimetype="text/plain")

    @app.get("/")
    def page() -> bytes:
        loaders = {name: PackageLoader(f"stages.{name}") for name in ("report", "studio")}
        pages = Environment(
            loader=PrefixLoader(loaders), autoescape=True, undefined=StrictUndefined
        )
        scenes = [
            {
                "name": scene.part.title,
                "cells": list(map(len, scene.cells)),
                "fields": list(scene.ranges),
                "ownClasses": scene.own_legend(),
            }
            for scene in session.scenes
        ]
        facts = {"scenes": scenes, "block": BLOCK, "clicksFile": str(session.clicks_path)}
        text = pages.get_template("studio/studio.html").render(facts=facts, nonce=nonce)
        return text.encode(errors="replace")

    @app.get("/state")
    def state() -> dict[str, Any]:
        return session.state()

    @app.get("/points/<int:scene>/<int:cell>/<int:block>")
    def points(scene: int, cell: int, block: int) -> Response:
        own, prepared = scene_at(scene), session.prepared
        if cell >= len(own.cells) or block * BLOCK >= len(own.cells[cell]):
            abort(404)
        return _binary(own.block(cell, block, prepared.scenes[scene] if prepared else None))

    @app.get("/labels/<int:scene>")
    def labels(scene: int) -> Response:
        scene_at(scene)
        packed, facts = session.labels(scene)
        return _binary(packed, {"X-Labels": json.dumps(facts)})

    @app.get("/clicks/<int:scene>")
    def clicks(scene: int) -> list[dict[str, Any]]:
        return session.marks(scene)

    @app.get("/files/<int:number>")
    def saved_file(number: int) -> Response:
        written = session.results.written
        return (
            send_file(written[number].resolve(), as_attachment=True)
            if number < len(written)
            else abort(404)
        )

    @app.post("/suggest")
    def suggest() -> dict[str, Any]:
        return session.suggest()

    @app.post("/<action>")
    def act(action: str) -> dict[str, Any]:
        edit = Edit.model_validate_json(request.get_data() or b"{}")
        rows = _rows(scene_at(edit.scene), edit)
        actions: dict[str, Callable[[], None]] = {
            "click": lambda: session.click(edit.scene, rows, edit.name),
            "erase": lambda: session.erase(edit.scene, rows),
            "forget": lambda: session.forget(edit.name),
            "rename": lambda: session.rename(edit.name, edit.new),
            "guess": lambda: session.guess(edit.name),
            "save": lambda: session.save(edit.objects),
            "train": session.train,
            "undo": session.undo,
            "redo": session.redo,
        }
        actions.get(action, lambda: abort(404))()
        return session.state()

    return app


def _rows(scene: Scene, edit: Edit) -> list[int]:
    with suppress(IndexError, OverflowError):
        rows = [*edit.rows, *(int(scene.cells[cell][place]) for cell, place in edit.points)]
        if scene.shows(np.array(rows, int)).all():
            return rows
    abort(404, "The scene has no such point.")


def _binary(data: bytes, headers: dict[str, str] | None = None) -> Response:
    return Response(data, headers=headers, mimetype="application/octet-stream")
