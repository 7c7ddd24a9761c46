"""A small blocking LSP client for the real server process. It speaks plain JSON.

with Client(folder) as client:
    client.open("main.c")
    client.settle()
    client.codes("main.c")
"""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from urllib.parse import unquote, urlsplit

SERVE = [sys.executable, "-m", "omp_lsp", "serve"]
TIMEOUT = 120
PUBLISH = "textDocument/publishDiagnostics"
STATUS = "omp-lsp/status"

EDITOR = {
    "textDocument": {
        "codeAction": {"dataSupport": True, "resolveSupport": {"properties": ["edit"]}}
    },
    "window": {"workDoneProgress": True, "showDocument": {"support": True}},
    "workspace": {
        "workspaceEdit": {"documentChanges": True},
        "codeLens": {"refreshSupport": True},
        "inlayHint": {"refreshSupport": True},
    },
}
"""What a full editor can do, but for watching files. By default a client can do nothing."""

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class ResponseError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


class Client:
    """Files are named relative to `folder`. With `folders=[]` there is no workspace."""

    def __init__(
        self, folder, options=None, capabilities=None, *, folders=None, env=None, **initialize
    ):
        self.folder = Path(folder)
        self.messages = []
        """Every notification and request from the server, in order."""
        self.texts = {}
        self.versions = {}
        self._responses = {}
        self._ids = itertools.count(1)
        self._arrived = threading.Condition()
        self._sending = threading.Lock()
        self._ended = False
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            initialize.pop("command", SERVE),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env={**os.environ, **(env or {})},
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        folders = [self.folder] if folders is None else folders
        params = {
            "processId": os.getpid(),
            "rootUri": None,
            "workspaceFolders": [{"uri": self.uri(path), "name": "folder"} for path in folders],
            "capabilities": capabilities or {},
            "initializationOptions": options,
        }
        self.capabilities = self.request("initialize", params | initialize)["capabilities"]
        self.notify("initialized", {})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        """Returns the exit status."""
        try:
            if self.process.poll() is None and not self.process.stdin.closed:
                with contextlib.suppress(ResponseError):
                    self.request("shutdown")
                self.notify("exit")
            return self.process.wait(TIMEOUT)
        finally:
            self.process.kill()
            self._reader.join(TIMEOUT)
            for stream in (self.process.stdin, self.process.stdout):
                with contextlib.suppress(OSError):
                    stream.close()

    # Messages

    def notify(self, method, params=None):
        self.send({"method": method, "params": params})

    def ask(self, method, params=None):
        """Send a request, and return its ID for `answer`."""
        number = next(self._ids)
        self.send({"id": number, "method": method, "params": params})
        return number

    def answer(self, number):
        self.wait(lambda: number in self._responses)
        response = self._responses.pop(number)
        if "error" in response:
            raise ResponseError(response["error"])
        return response["result"]

    def request(self, method, params=None):
        return self.answer(self.ask(method, params))

    def send(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def write(self, data):
        with self._sending:
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def wait(self, condition):
        """Until the condition gives something true. It is tried after each message."""
        with self._arrived:
            self._arrived.wait_for(lambda: condition() or self._ended, TIMEOUT)
            result = condition()
            assert result, f"waited in vain after {self.messages[-8:]}\n{self.stderr()}"
            return result

    def received(self, method, since=0):
        return [m.get("params") for m in self.messages[since:] if m["method"] == method]

    def latest(self, method, **fields):
        for message in reversed(self.messages):
            if message["method"] == method and fields.items() <= message["params"].items():
                return message["params"]
        return None

    def log(self):
        return "\n".join(params["message"] for params in self.received("window/logMessage"))

    def stderr(self):
        return os.pread(self._stderr.fileno(), 1 << 20, 0).decode(errors="replace")

    def _read(self):
        output = self.process.stdout
        while header := output.readline():
            length = int(header.partition(b":")[2])
            while output.readline().strip():
                pass
            message = json.loads(output.read(length))
            with self._arrived:
                if "method" in message:
                    self.messages.append(message)
                else:
                    self._responses[message["id"]] = message
                self._arrived.notify_all()
            if "method" in message and "id" in message:
                result = {"success": True} if message["method"] == "window/showDocument" else None
                with contextlib.suppress(OSError, ValueError):
                    self.send({"id": message["id"], "result": result})
        with self._arrived:
            self._ended = True
            self._arrived.notify_all()

    # Documents

    def uri(self, name):
        return (self.folder / name).as_uri()

    def document(self, name):
        return {"textDocument": {"uri": self.uri(name)}}

    def open(self, name, text=None, language="c"):
        uri = self.uri(name)
        self.texts[uri] = _as_an_editor_reads(self.folder / name) if text is None else text
        self.versions[uri] = 1
        item = {"uri": uri, "languageId": language, "version": 1, "text": self.texts[uri]}
        self.notify("textDocument/didOpen", {"textDocument": item})

    def change(self, name, text):
        """Returns the new version."""
        uri = self.uri(name)
        self.texts[uri] = text
        self.versions[uri] += 1
        document = {"uri": uri, "version": self.versions[uri]}
        params = {"textDocument": document, "contentChanges": [{"text": text}]}
        self.notify("textDocument/didChange", params)
        return self.versions[uri]

    def save(self, name):
        """By renaming, as many editors do, so the file gets a new inode."""
        draft = self.folder / ".draft"
        draft.write_bytes(self.text(name).encode())
        draft.replace(self.folder / name)
        self.notify("textDocument/didSave", self.document(name))

    def close(self, name):
        del self.texts[self.uri(name)], self.versions[self.uri(name)]
        self.notify("textDocument/didClose", self.document(name))

    def text(self, name):
        return self.texts[self.uri(name)]

    def apply(self, action):
        """Resolve a code action and make its edits, opening files as needed."""
        edit = action.get("edit") or self.request("codeAction/resolve", action)["edit"]
        changes = dict(edit.get("changes", {}))
        for change in edit.get("documentChanges", ()):
            uri, version = change["textDocument"]["uri"], change["textDocument"].get("version")
            assert version == self.versions.get(uri)
            changes[uri] = change["edits"]
        for uri, edits in changes.items():
            path = unquote(urlsplit(uri).path)
            if uri not in self.texts:
                self.open(path)
            text = self.texts[uri]
            places = [(*self._offsets(text, e["range"]), i) for i, e in enumerate(edits)]
            for start, end, index in sorted(places, reverse=True):
                text = text[:start] + edits[index]["newText"] + text[end:]
            self.change(path, text)

    def covered(self, name, where):
        """The text in a range of a file, open or not."""
        text = self.texts.get(self.uri(name)) or _as_an_editor_reads(self.folder / name)
        return text[slice(*self._offsets(text, where))]

    def position(self, name, needle):
        lines = re.split(r"\r\n|\n|\r", self.text(name)[: self.text(name).index(needle)])
        codec, size = _CODECS[self.capabilities["positionEncoding"]]
        return {"line": len(lines) - 1, "character": len(lines[-1].encode(codec)) // size}

    def _offsets(self, text, where):
        codec, size = _CODECS[self.capabilities["positionEncoding"]]
        starts = [0, *(end.end() for end in re.finditer(r"\r\n|\n|\r", text))]
        return [
            (start := starts[at["line"]])
            + len(text[start:].encode(codec)[: at["character"] * size].decode(codec))
            for at in (where["start"], where["end"])
        ]

    # Results

    def settle(self, *states):
        """Until the server has finished with all that was sent. Returns its status."""
        self.kernels()
        states = states or ("idle", "failed")
        self.wait(lambda: self.status()["state"] in states)
        # A save's build starts just after its analysis ends.
        self.kernels()
        self.wait(lambda: self.status()["state"] in states)
        return self.status()

    def status(self):
        return self.latest(STATUS) or {"state": "idle"}

    def published(self, name, version):
        """The first answer for a version, which may be provisional. Waits for it."""
        return self.wait(lambda: self.latest(PUBLISH, uri=self.uri(name), version=version))

    def diagnostics(self, name):
        """Those that stand now."""
        return (self.latest(PUBLISH, uri=self.uri(name)) or {}).get("diagnostics", [])

    def codes(self, name):
        return sorted(diagnostic["code"] for diagnostic in self.diagnostics(name))

    def diagnostic(self, name, code):
        (found,) = (d for d in self.diagnostics(name) if d["code"] == code)
        return found

    def action_params(self, name, diagnostic=None, **context):
        top = {"line": 0, "character": 0}
        where = diagnostic["range"] if diagnostic else {"start": top, "end": top}
        context = {"diagnostics": [diagnostic] if diagnostic else [], **context}
        return self.document(name) | {"range": where, "context": context}

    def actions(self, name, code=None, **context):
        params = self.action_params(name, code and self.diagnostic(name, code), **context)
        return self.request("textDocument/codeAction", params)

    def hover(self, name, needle):
        params = self.document(name) | {"position": self.position(name, needle)}
        result = self.request("textDocument/hover", params)
        return result and result["contents"]["value"]

    def lenses(self, name):
        """{line: title}"""
        lenses = self.request("textDocument/codeLens", self.document(name))
        return {lens["range"]["start"]["line"]: lens["command"]["title"] for lens in lenses}

    def kernels(self):
        return self.request("omp-lsp/kernels", {})

    def command(self, name, *arguments):
        params = {"command": f"omp-lsp.{name}", "arguments": arguments}
        return self.request("workspace/executeCommand", params)


def _as_an_editor_reads(path):
    data = Path(path).read_bytes()
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("latin-1")
