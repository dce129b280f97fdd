"""The loopback Hub's accounts and repositories: commits, pull requests, gates and secrets."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from threading import Lock
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

#: `owner` belongs to the organisation `team`. READER is the owner's read-only token.
OWNER, READER, VISITOR, OTHER = (f"hf_{name}_token_of_a_test" for name in "abcd")
USERS = {OWNER: "owner", READER: "owner", VISITOR: "visitor", OTHER: "other"}
MEMBERS = {"team": {"owner"}}

_API = re.compile(r"/api/(model|dataset|space)s/([^/]+/[^/]+)(?:/([^/]+)(?:/(.*))?)?")
_FILE = re.compile(r"/(?:(dataset|space)s/)?([^/]+/[^/]+)/(resolve)/(.*)")
_LFS = re.compile(r"/(?:(dataset|space)s/)?([^/]+/[^/]+)\.git/info/(lfs)/(.*)")
_BINARY = (".parquet", ".zip", ".whl")
_DATE = "2026-01-01T00:00:00.000Z"
_PAGE = 50
#: As the Hub's users quote them.
_UNPAID = "Hosting Gradio and Docker Spaces on free cpu-basic requires a PRO subscription."
_TOO_MANY = (
    "You have exceeded the rate limit for space creation (20 per day). "
    "You can retry this action in 1 day."
)


@dataclass
class Request:
    method: str
    query: dict
    body: bytes
    user: str | None
    writes: bool

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Pull:
    author: str
    title: str
    #: Each path's new content, or None where it is deleted.
    changes: dict
    status: str = "open"


class Site:
    """Serves `hub`. `intercept(method, path)`, if set, runs first and may give the answer."""

    def __init__(self, hub):
        self.hub, self.repos, self.blobs = hub, {}, {}
        self.intercept = None
        #: Whether Gradio Spaces may be made, and how many more Spaces today.
        self.paid, self.new_spaces = True, 1000
        #: The path of each file whose content was sent, and how many commits were refused as stale.
        self.downloads, self.conflicts = [], 0
        self._lock = Lock()
        hub.handle = self.handle

    def create(self, name, kind="dataset", private=False, files=None):
        repo = self.repos[kind, name] = Repo(self, kind, name, private)
        repo.commit({".gitattributes": b"*.zip filter=lfs\n"}, "initial commit")
        if files:
            repo.commit(files)
        return repo

    def handle(self, method, address, headers, body):
        url = urlsplit(address)
        if self.intercept and (answer := self.intercept(method, url.path)):
            return answer
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        if token and token not in USERS:
            return refusal(401, message="Invalid credentials in Authorization header")
        user = USERS.get(token)
        request = Request(method, parse_qs(url.query), body, user, bool(user) and token != READER)
        with self._lock:
            return self._route(url.path, request)

    def _route(self, path, request):
        if path == "/api/whoami-v2":
            return self._whoami(request)
        if path == "/api/validate-yaml":
            return _validated(request.json["content"], request.json["repoType"])
        if path == "/api/repos/create":
            return self._create(request)
        if path.startswith("/blobs/"):
            self.blobs[sha(request.body)] = request.body
            return self.repos[request.query["kind"][0], request.query["repo"][0]].changed("blob")
        found = _API.fullmatch(path) or _LFS.fullmatch(path) or _FILE.fullmatch(path)
        repo = found and self.repos.get((found[1] or "model", found[2]))
        if not repo or (repo.private and not owns(request.user, repo.name)):
            return refusal(404 if request.user else 401, "RepoNotFound")
        action = (found[3] or "revision").replace("-", "_")
        return getattr(repo, f"on_{action}")(request, found[4] or "main")

    def _whoami(self, request):
        if not request.user:
            return refusal(401)
        token = {"role": "write" if request.writes else "read"}
        teams = [{"name": name} for name, users in MEMBERS.items() if request.user in users]
        return ok({"name": request.user, "orgs": teams, "auth": {"accessToken": token}})

    def _create(self, request):
        sent = request.json
        kind, name = (
            sent.get("type", "model"),
            f"{sent['organization'] or request.user}/{sent['name']}",
        )
        if not (request.writes and owns(request.user, name)):
            return refusal(403 if request.user else 401)
        if existing := self.repos.get((kind, name)):
            return 409, {}, json.dumps({"url": existing.url}).encode()
        if kind == "space" and sent["sdk"] != "static" and not self.paid:
            return refusal(402, message=_UNPAID)
        if kind == "space" and not self.new_spaces:
            return refusal(429, message=_TOO_MANY)
        self.new_spaces -= kind == "space"
        repo = self.create(name, kind, sent.get("visibility") == "private")
        if kind == "space":  # which starts as a template
            page = {"index.html": b"Welcome", "style.css": b""} if sent["sdk"] == "static" else {}
            repo.files.update({"README.md": f"---\nsdk: {sent['sdk']}\n---\n".encode(), **page})
        return repo.changed("create", {"url": repo.url})


@dataclass
class Repo:
    """`events` lists each change with the visibility and gate that the repository had by then."""

    site: Site
    kind: str
    name: str
    private: bool
    gated: bool | str = False
    #: The users who passed the gate.
    approved: set = field(default_factory=set)
    events: list = field(default_factory=list)
    #: The title and files of each commit on main, by its id, the oldest first.
    history: dict = field(default_factory=dict)
    pulls: list = field(default_factory=list)
    secrets: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)

    @property
    def url(self):
        return f"{self.site.hub.url}/{'' if self.kind == 'model' else f'{self.kind}s/'}{self.name}"

    @property
    def head(self):
        return next(reversed(self.history))

    @property
    def files(self):
        return self.history[self.head][1] if self.history else {}

    def commit(self, changes, title="Change files"):
        files = {path: data for path, data in (self.files | changes).items() if data is not None}
        oid = hashlib.sha1(f"{self.url} {len(self.history)}".encode()).hexdigest()
        self.history[oid] = title, files

    def changed(self, what, answer=None):
        event = what, "private" if self.private else "public", "gated" if self.gated else "open"
        if event not in self.events[-1:]:
            self.events.append(event)
        return ok(answer or {})

    def _at(self, revision):
        return self.history.get(self.head if revision == "main" else revision, (None, None))[1]

    def _forbids(self, request):
        """Anyone with a token that writes may open a pull request."""
        allowed = owns(request.user, self.name) or "create_pr" in request.query
        return None if allowed and request.writes else refusal(403 if request.user else 401)

    def on_revision(self, request, revision):
        if (files := self._at(revision)) is None:
            return refusal(404, "RevisionNotFound")
        return ok(
            {
                "id": self.name,
                "sha": self.head if revision == "main" else revision,
                "private": self.private,
                "gated": self.gated,
                "tags": header(files.get("README.md", b"").decode()).get("tags", []),
                "siblings": [{"rfilename": path} for path in files],
            }
        )

    def on_tree(self, request, rest):
        revision, _, folder = unquote(rest).partition("/")
        files, deep = self._at(revision), request.query.get("recursive", [""])[0].lower() == "true"
        folders = sorted({path.rpartition("/")[0] for path in files} - {""})
        entries = [{"type": "directory", "path": path, "oid": "0" * 40} for path in folders]
        entries += [_described(*each) for each in files.items()]
        inside = re.compile(re.escape(folder and f"{folder}/") + (".+" if deep else "[^/]+"))
        entries = [each for each in entries if inside.fullmatch(each["path"])]
        if not entries:
            return refusal(404, "EntryNotFound")
        start, (status, headers, _) = int(request.query.get("cursor", [0])[0]), ok(None)
        if start + _PAGE < len(entries):
            page = f"{self.site.hub.url}/api/{self.kind}s/{self.name}/tree/{rest}"
            headers["Link"] = f'<{page}?recursive={deep}&cursor={start + _PAGE}>; rel="next"'
        return status, headers, json.dumps(entries[start : start + _PAGE]).encode()

    def on_paths_info(self, request, revision):
        files, paths = self._at(revision), parse_qs(request.body.decode())["paths"]
        found = [_described(path, files[path]) for path in paths if path in files]
        return ok([each | {"lastCommit": self._last_commit(each["path"])} for each in found])

    def _last_commit(self, path):
        last, content = None, None
        for oid, (title, files) in self.history.items():
            if files.get(path) != content:
                last, content = {"id": oid, "title": title, "date": _DATE}, files.get(path)
        return last

    def on_commits(self, request, revision):
        blank = {"authors": [], "date": _DATE, "message": ""}
        commits = reversed(self.history.items())
        return ok([{"id": oid, "title": title, **blank} for oid, (title, _) in commits])

    def on_resolve(self, request, rest):
        revision, _, path = unquote(rest).partition("/")
        if self.gated and not owns(request.user, self.name) and request.user not in self.approved:
            return refusal(403 if request.user else 401, "GatedRepo")
        if (files := self._at(revision)) is None:
            return refusal(404, "RevisionNotFound")
        if path not in files:
            return refusal(404, "EntryNotFound")
        if request.method == "GET":
            self.site.downloads.append(path)
        oid = self.head if revision == "main" else revision
        return 200, {"X-Repo-Commit": oid, "ETag": f'"{_oid(path, files[path])}"'}, files[path]

    def on_settings(self, request, _):
        if refused := self._forbids(request):
            return refused
        self.gated = request.json.get("gated", self.gated)
        if "visibility" in request.json:
            self.private = request.json["visibility"] == "private"
        return self.changed("settings")

    def on_preupload(self, request, _):
        modes = [
            {
                "path": path,
                "uploadMode": "lfs" if path.endswith(_BINARY) else "regular",
                "shouldIgnore": False,
                "oid": _oid(path, self.files[path]) if path in self.files else None,
            }
            for path in (file["path"] for file in request.json["files"])
        ]
        return self._forbids(request) or ok({"files": modes})

    def on_lfs(self, request, _):
        where = f"{self.site.hub.url}/blobs/?kind={self.kind}&repo={self.name}"
        wanted = request.json["objects"]
        objects = [{**each, "actions": {"upload": {"href": where}}} for each in wanted]
        return ok({"objects": objects}) if request.writes else refusal(403)

    def on_commit(self, request, _):
        if refused := self._forbids(request):
            return refused
        first, *lines = map(json.loads, request.body.splitlines())
        if first["value"].get("parentCommit", self.head) != self.head:
            self.site.conflicts += 1
            return refusal(412, message="A commit has happened since. Refresh and try again.")
        changes = {}
        for key, value in ((line["key"], line["value"]) for line in lines):
            if key == "file":
                changes[value["path"]] = base64.b64decode(value["content"])
            else:
                changes[value["path"]] = self.site.blobs[value["oid"]] if key == "lfsFile" else None
        title, pull = first["value"]["summary"], None
        if "create_pr" in request.query:
            self.pulls.append(Pull(request.user, title, changes))
            pull = f"{self.url}/discussions/{len(self.pulls)}"
        else:
            self.commit(changes, title)
        made = {"commitUrl": f"{self.url}/commit/{self.head}", "commitOid": self.head}
        return self.changed("pull" if pull else "commit", {**made, "pullRequestUrl": pull})

    def on_discussions(self, request, rest):
        if request.method == "POST":
            if refused := self._forbids(request):
                return refused
            number = int(rest.removesuffix("/merge"))
            pull = self.pulls[number - 1]
            pull.status = "merged"
            self.commit(pull.changes, f"{pull.title} (#{number})")
            return self.changed("merge")
        found = [
            {
                "num": number,
                "title": pull.title,
                "author": {"name": pull.author},
                "status": pull.status,
                "createdAt": _DATE,
                "isPullRequest": True,
                "repo": {"name": self.name, "type": self.kind},
            }
            for number, pull in enumerate(self.pulls, 1)
            if pull.author in request.query.get("author", [pull.author])
            and pull.status in request.query.get("status", [pull.status])
        ]
        return ok({"count": len(found), "start": 0, "discussions": found})

    def on_secrets(self, request, _):
        return self._setting(request, self.secrets) or ok({key: {} for key in self.secrets})

    def on_variables(self, request, _):
        refused = self._setting(request, self.variables)
        return refused or ok({key: {"value": value} for key, value in self.variables.items()})

    def _setting(self, request, values):
        if refused := self._forbids(request):
            return refused
        if request.method == "POST":
            values[request.json["key"]] = request.json["value"]
        elif request.method == "DELETE":
            del values[request.json["key"]]
        return None


def owns(user, name):
    namespace = name.partition("/")[0]
    return user == namespace or user in MEMBERS.get(namespace, ())


def header(card):
    found = re.match(r"---\n(.*?)\n---\n", card, re.DOTALL)
    return yaml.safe_load(found[1]) if found else {}


def _validated(card, kind):
    fields = header(card)
    if kind == "space" and fields.get("sdk") not in ("gradio", "static"):
        return 400, {}, json.dumps({"errors": [{"message": '"sdk" is required'}]}).encode()
    return ok({})


def _described(path, data):
    file = {"type": "file", "path": path, "size": len(data), "oid": _oid(path, data)}
    if not path.endswith(_BINARY):
        return file
    lfs = {"oid": sha(data), "size": len(data), "pointerSize": 130}
    return {**file, "oid": _oid("pointer", sha(data).encode()), "lfs": lfs}


def _oid(path, data):
    if path.endswith(_BINARY):
        return sha(data)
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def refusal(status, code=None, message="Refused"):
    return status, {"X-Error-Message": message, **({"X-Error-Code": code} if code else {})}, b"{}"


def ok(value):
    return 200, {"Content-Type": "application/json"}, json.dumps(value).encode()


def sha(data):
    return hashlib.sha256(data).hexdigest()
