"""One dataset repository on the loopback Hub, with its visibility, gate and LFS store."""

import base64
import hashlib
import json


class Repo:
    """`events` lists each change with the visibility and gate that the repository had by then."""

    OWNER = "hf_owner"

    def __init__(self, hub, name):
        self.hub, self.name = hub, name
        self.exists, self.private, self.gated = False, None, False
        self.files, self.blobs, self.events = {}, {}, []
        self.approved = {self.OWNER}
        self.fail_commits = False
        hub.handle = self.handle

    @property
    def commit(self):
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()

    def handle(self, method, path, headers, body):
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        if path.startswith("/blobs/"):
            self.blobs[path[7:]] = body
            return self.changed("blob")
        if path == "/api/validate-yaml":
            return ok({})
        if method in ("POST", "PUT"):
            return self.write(path, body) if token == self.OWNER else (401, {}, b"{}")
        if not self.exists or self.name not in path or (self.private and token != self.OWNER):
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        if "/resolve/" in path:
            if self.gated and token not in self.approved:
                return 403 if token else 401, {"X-Error-Code": "GatedRepo"}, b""
            data = self.files[path.split("/resolve/")[1].partition("/")[2]]
            return 200, {"X-Repo-Commit": self.commit, "ETag": sha(data)}, data
        if "/tree/" in path:
            entries = self.files.items()
            return ok(
                [{"type": "file", "path": n, "size": len(d), "oid": sha(d)} for n, d in entries]
            )
        state = {"id": self.name, "sha": self.commit, "private": self.private, "gated": self.gated}
        return ok({**state, "siblings": [{"rfilename": name} for name in self.files]})

    def write(self, path, body):
        if "/commit/" in path:
            return (400, {}, b"{}") if self.fail_commits else self.apply(body)
        sent = json.loads(body)
        if path == "/api/repos/create":
            page = {"url": f"{self.hub.url}/datasets/{self.name}"}
            if self.exists:
                return 409, {}, json.dumps(page).encode()
            self.exists, self.private = True, sent["visibility"] == "private"
            return self.changed("create", page)
        if path.endswith("/settings"):
            self.gated = sent.get("gated", self.gated)
            self.private = sent["visibility"] == "private" if "visibility" in sent else self.private
            return self.changed("settings")
        if "/preupload/" in path:
            modes = {
                f["path"]: "lfs" if "parquet" in f["path"] else "regular" for f in sent["files"]
            }
            files = [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]
            return ok({"files": files})
        objects = [
            {**each, "actions": {"upload": {"href": f"{self.hub.url}/blobs/{each['oid']}"}}}
            for each in sent["objects"]
        ]
        return ok({"objects": objects})

    def apply(self, body):
        for line in map(json.loads, body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                self.files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                self.files[value["path"]] = self.blobs[value["oid"]]
            elif line["key"] == "deletedFile":
                del self.files[value["path"]]
        url = f"{self.hub.url}/datasets/{self.name}/commit/{self.commit}"
        return self.changed("commit", {"commitUrl": url, "commitOid": self.commit})

    def changed(self, what, answer=None):
        event = what, "private" if self.private else "public", "gated" if self.gated else "open"
        if event not in self.events[-1:]:
            self.events.append(event)
        return ok(answer or {})


def ok(value):
    return 200, {"Content-Type": "application/json"}, json.dumps(value).encode()


def sha(data):
    return hashlib.sha256(data).hexdigest()
