"""Use the dashboard as a browser with no script would, and stand in for its Keystone."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from itertools import takewhile
from uuid import uuid4

from werkzeug.datastructures import MultiDict
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.test import Client
from werkzeug.wrappers import Request, Response

PASSWORD = "hunter2-é"
_PARSED = 100_000  # Characters. Only the test of sizes has more, and parsing is slow.


class Page(HTMLParser):
    """A reply's `text` as one line, the action of each form that posts, and its `tags`."""

    def __init__(self, reply):
        super().__init__()
        self.status, self.headers, self.html = reply.status_code, reply.headers, reply.text
        self.location = reply.headers.get("Location")
        self.tags, self._words = [], []
        self.feed(reply.text[:_PARSED])
        self.text = " ".join(" ".join(self._words).split())
        self.forms = [a["action"] for _, a in self.tags if a.get("method") == "post"]
        self.links = [a["href"] for tag, a in self.tags if tag == "a"]
        self.csrf = next((a["value"] for _, a in self.tags if a.get("name") == "csrf"), None)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self._words.append(data)
        if self.lasttag in ("textarea", "option") and data.strip():
            self.tags[-1][1].setdefault("value", data)


class Visitor:
    """Paths are below /dashboard. A POST carries the CSRF value of the last page that had one."""

    def __init__(self, app, base_url="http://localhost"):
        self.client, self.base_url, self.csrf = Client(app), base_url, ""

    def get(self, path, **options):
        page = self._send("GET", path, options)
        self.csrf = page.csrf or self.csrf
        return page

    def post(self, path, form=(), **options):
        return self._send("POST", path, options | {"data": {"csrf": self.csrf, **dict(form)}})

    def follow(self, page):
        """The page at the end of the redirections."""
        while page.location:
            page = self.get(page.location.partition("#")[0])
        return page

    def submit(self, page, action, **fields):
        """Post the page's form whose address holds `action`, as a browser would fill it in."""
        address = next(each for each in page.forms if action in each)
        start = page.tags.index(next(t for t in page.tags if t[1].get("action") == address))
        filled = MultiDict()
        for tag, given in takewhile(lambda each: each[0] != "form", page.tags[start + 1 :]):
            is_box = given.get("type") in ("checkbox", "radio")
            if tag in ("input", "textarea") and (not is_box or "checked" in given):
                filled.add(given["name"], given.get("value", ""))
            elif tag == "select":
                choosing = given["name"]
            elif tag == "option" and "selected" in given:
                filled.add(choosing, given["value"])
        for name, value in fields.items():
            filled.setlist(name, value if isinstance(value, list) else [value])
        return self._send("POST", address, {"data": filled})

    def log_in(self, user, password=PASSWORD, **fields):
        self.get("/login")
        form = {"user": user, "password": password, "domain": "Default", "project": "admin"}
        page = self.post("/login", form | fields)
        self.get("/login")  # The value changes with the cookie.
        return page

    def _send(self, method, path, options):
        usual = {"environ_base": {"REMOTE_ADDR": "127.0.0.1"}, "base_url": self.base_url}
        path = "/dashboard" + path.removeprefix("/dashboard")
        with self.client.open(path, method=method, **usual | options) as reply:
            return Page(reply)


class FakeKeystone:
    """A user's name is their one role. `tokens` are those that are valid."""

    def __init__(self):
        self.tokens, self.is_away = {}, False

    @contextmanager
    def serving(self):
        class Quiet(WSGIRequestHandler):
            def log(self, *_):
                pass

        server = make_server("127.0.0.1", 0, Request.application(self._answer), False, 1, Quiet)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        self.url = f"http://127.0.0.1:{server.port}"
        try:
            yield self
        finally:
            server.shutdown()
            thread.join()

    def _answer(self, request):
        assert request.path == "/v3/auth/tokens"
        if self.is_away:
            return Response(status=502)
        if request.method == "POST":
            return self._issue(request.json["auth"])
        if (token := request.headers["X-Subject-Token"]) not in self.tokens:
            return Response(status=401)
        if request.method == "DELETE":
            del self.tokens[token]
            return Response(status=204)
        return Response(json.dumps({"token": self.tokens[token]}))

    def _issue(self, auth):
        if credential := auth["identity"].get("application_credential"):  # Its id is its user's.
            assert "scope" not in auth  # Keystone refuses one.
            user = {"name": credential["id"], "password": credential["secret"]}
            scope = {"project": {"name": "admin", "domain": {"name": "Default"}}}
        else:
            user, scope = auth["identity"]["password"]["user"], auth["scope"]
        if user["password"] != PASSWORD:
            return Response(status=401)
        if "project" in scope:
            name, domain = scope["project"]["name"], scope["project"]["domain"]["name"]
            home = {"id": domain.lower(), "name": domain}
            scope = {"project": {"id": name, "name": name, "domain": home}}
        named, token = {"id": user["name"], "name": user["name"]}, f"token-{uuid4().hex}"
        expiry = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
        self.tokens[token] = {"user": named, "roles": [named], "expires_at": expiry, **scope}
        return Response(json.dumps({"token": self.tokens[token]}), 201, {"X-Subject-Token": token})
