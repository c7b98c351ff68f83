"""Writes the HTTP exchanges with models into the runs of the blocks that they are made for."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from rotwatch.sources.adapters.wire import endpoints, exchange, ollama
from rotwatch.sources.recorder import blocks
from rotwatch.sources.recorder.open_run import OpenRun
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Reply
from rotwatch.trace.message import Message

_REPLIES_KEPT = 64
_TELLING_CHARS = 20


class Exchanges:
    """One block's exchanges. `is_reported` says whether a request that is sent now is one that LangChain reported."""

    def __init__(self, run: OpenRun, is_reported: Callable[[], bool]) -> None:
        self.run, self.is_reported = run, is_reported
        self.holds_a_loop = False
        # Why a call is missing. Whether that matters is known only when the run ends.
        self.gap: str | None = None
        # What each Ollama said of a model's window, by its address, the model and the window that was asked for.
        self.windows: dict[tuple[object, ...], int | None] = {}
        # The last message and the reply of each recent call, by which a call with no context is placed.
        self.turns: deque[tuple[object, ...]] = deque(maxlen=_REPLIES_KEPT)

    def note_gap(self, part: str, error: Exception) -> None:
        # The error's own words could quote text that was to be redacted.
        limit = f"{exchange.MAX_BODY_BYTES // 10**6} MB"
        self.gap = f"a client's {part} was over {limit} or could not be read ({type(error).__name__})"


def begin(url: str, headers: Mapping[str, str], read_body: Callable[[], bytes]) -> "Exchange | None":
    """Records a request at a path of a known API, if it is a model call that a block should see."""
    if _is_reported():
        return None
    try:
        request = exchange.read_request(url, headers, read_body())
    except Exception as error:
        for owner in _owners():
            owner.note_gap("request", error)
        return None
    if request is None:
        return None
    calls = [(owner, owner.run.write(exchange.begin_call, request)) for owner in _owners(request.prompt)]
    for owner, _ in calls:
        owner.holds_a_loop |= _is_in_a_loop(request.prompt)
    return Exchange([call for call in calls if call[1]], url, request) if any(call[1] for call in calls) else None


def note_unread(url: str) -> None:
    """Marks a model call by an API or an HTTP library that is not read."""
    for owner in [] if _is_reported() else _owners():
        owner.run.write(RunBuilder.note_unread, endpoints.unread_endpoint(urlsplit(url).path))


def _is_in_a_loop(prompt: Sequence[Message]) -> bool:
    return any(message.role == "tool" for message in prompt)


def _is_reported() -> bool:
    return any(each.exchanges and each.exchanges.is_reported() for each in blocks.recordings())


def _owners(prompt: Sequence[Message] = ()) -> list[Exchanges]:
    """Returns the exchanges that can record the call, and marks every other block that it may be made for."""
    at = next((at for at in reversed(range(1, len(prompt))) if prompt[at].role == "assistant"), None)
    owners = blocks.owners(lambda: _senders_of(prompt[at - 1], prompt[at]) if at else [])
    if owners is None:
        blocks.note_unplaced_call(by_a_client=True)
    for block in owners or ():
        if block.sees_clients and not block.recording:
            (block.note_unseen_call if _is_in_a_loop(prompt) else block.note_unseen_client)()
    return [each.recording.exchanges for each in owners or () if each.recording and each.recording.exchanges]


def _senders_of(before: Message, reply: Message) -> list[Exchanges]:
    """Finds the blocks that got this reply: after the same message if any did, as a short one may be anybody's."""
    held = {
        each.exchanges: [
            last for last, *given in each.exchanges.turns.copy() if given == [reply.text, reply.tool_calls]
        ]
        for each in blocks.recordings()
        if each.exchanges
    }
    is_telling = bool(reply.tool_calls) or len(reply.text or "") >= _TELLING_CHARS
    after_the_same = [owner for owner, lasts in held.items() if before.text in lasts]
    return after_the_same or [owner for owner, lasts in held.items() if lasts and is_telling]


class Exchange:
    """One call whose response is on its way. No method raises."""

    def __init__(self, calls: list[tuple[Exchanges, int]], url: str, request: exchange.Request) -> None:
        self._calls, self._request = calls, request
        self._windows = calls[0][0].windows
        self._ps_url = ollama.ps_url(url)
        self._status, self._headers = 0, dict[str, str]()
        self._received: bytearray | None = bytearray()
        self._lacks_window = False

    def respond(self, status: int, headers: Mapping[str, str]) -> None:
        self._status = status
        self._headers = {name: headers.get(name, "") for name in ("content-type", "content-encoding")}

    def receive(self, chunk: bytes) -> None:
        if self._received is None:
            return
        self._received += chunk
        # A client may stop reading at the last event, and close the response much later.
        if len(self._received) > exchange.MAX_BODY_BYTES or exchange.ends_stream(self._request.api, self._received):
            self.finish()

    def finish(self, error: BaseException | None = None, *, is_whole: bool = True) -> None:
        received, self._received = self._received, None
        if received is None:
            return
        reply = Reply(None, {"status": "unfinished"})
        try:
            if isinstance(error, Exception):
                reply = exchange.failed_reply(error)
            elif self._status:
                reply = exchange.read_reply(self._request, self._status, self._headers, bytes(received))
        except Exception as fault:
            for owner, _ in self._calls if is_whole else ():
                owner.note_gap("response", fault)
        for owner, number in self._calls:
            owner.run.write(RunBuilder.reply, number, reply)
            if reply.message and self._request.prompt:
                owner.turns.append((self._request.prompt[-1].text, reply.message.text, reply.message.tool_calls))
        provider = reply.columns.get("provider", self._request.columns["provider"])
        if provider == "ollama" and "status" not in reply.columns:
            self._lacks_window = self._window_key not in self._windows
            self._put_window()

    def take_window_url(self) -> str | None:
        """Returns the URL at which to ask for the model's window, if that is due."""
        is_due, self._lacks_window = self._lacks_window and not self._calls[0][0].run.has_ended, False
        return self._ps_url if is_due else None

    def note_loaded_models(self, ps_body: bytes | None) -> None:
        """Notes the windows of the loaded models. None means that the server did not tell, and is not asked again."""
        with suppress(Exception):
            window = ollama.loaded_window(ps_body, self._request.columns["model"]) if ps_body else None
            if window or not ps_body:
                self._windows[self._window_key] = window
                self._put_window()

    @property
    def _window_key(self) -> tuple[Any, ...]:
        return self._ps_url, self._request.columns["model"], self._request.columns.get("model_window")

    def _put_window(self) -> None:
        if loaded := self._windows.get(self._window_key):
            # Another caller may have had the model loaded again since, with a larger window.
            window = min(loaded, self._request.columns.get("model_window") or loaded)
            for owner, number in self._calls:
                owner.run.write(lambda run, call: run.put("calls", call=call, model_window=window), number)
