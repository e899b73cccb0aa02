"""Serves a `Shop` on loopback, with the original's addresses and hooks."""

import contextlib
import re
import threading
from collections.abc import Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qs, urlsplit

from jevloop.envs.webshop.goals import Goal
from jevloop.envs.webshop.page import Button, Choice, Search, fold
from jevloop.envs.webshop.routes import from_path, to_path
from jevloop.envs.webshop.shop import Place, Shop

_MOST_FORM_BYTES = 20_000
_GOAL_NUMBER = re.compile(r"fixed.*_(\d{1,9})$")


class ShopServer(ThreadingTCPServer):
    """It serves from threads of its own, from when it is made until `close`."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, shop: Shop, goals: Sequence[Goal]) -> None:
        from jinja2 import Template

        source = files(__package__).joinpath("shop.html").read_text("utf-8")
        self._template: Template = Template(source, autoescape=True)
        self._shop = shop
        self._goals = goals
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(
            target=self.serve_forever, args=(0.1,), name="jevloop-webshop", daemon=True
        ).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def render(self, shopper: str, place: Place) -> str:
        """Raises `LookupError` for a goal or a product that the shop does not have."""
        number = _GOAL_NUMBER.search(shopper)
        goal = self._goals[int(number[1]) if number else 0]
        if place.bought:
            return self._template.render(reward=self._shop.reward(goal, place))
        return self._template.render(
            page=self._shop.page(goal, place),
            link=lambda move: to_path(shopper, place.after(move)),
            Button=Button,
            Choice=Choice,
        )


class _Handler(BaseHTTPRequestHandler):
    server: ShopServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # an episode has closed its window
            super().handle()

    def do_GET(self) -> None:
        try:
            words = self._searched_for()
            shopper, place = from_path(urlsplit(self.path).path)
            if words:
                results = to_path(shopper, place.after(Search(words)))
                self._reply(HTTPStatus.FOUND, "", Location=results)
            else:
                self._reply(HTTPStatus.OK, self.server.render(shopper, place))
        except (ValueError, LookupError):
            self.send_error(HTTPStatus.NOT_FOUND)

    do_POST = do_GET

    def log_message(self, format: str, *arguments: object) -> None:
        return

    def _searched_for(self) -> str:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= _MOST_FORM_BYTES:
            raise ValueError("the form is too long")
        return fold(parse_qs(self.rfile.read(length).decode()).get("search_query", [""])[0])

    def _reply(self, status: HTTPStatus, html: str, **headers: str) -> None:
        body = html.encode(errors="replace")
        headers |= {"Content-Type": "text/html; charset=utf-8", "Content-Length": str(len(body))}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
