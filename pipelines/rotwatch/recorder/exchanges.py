"""Writes a block's HTTP exchanges with models into its run."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from rotwatch.adapters.wire import exchange, ollama
from rotwatch.recorder.open_run import OpenRun
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Reply


class Exchanges:
    """`is_reported` says whether a request that is sent now is for a call that LangChain has reported."""

    def __init__(self, run: OpenRun, is_reported: Callable[[], bool]) -> None:
        self.run, self.is_reported = run, is_reported
        self.holds_a_loop = False
        # Why a call is missing. Whether that matters is known only when the run ends.
        self.gap: str | None = None
        # What each Ollama said of a model's window, by its address, the model and the window that was asked for.
        self.windows: dict[tuple[object, ...], int | None] = {}

    def begin(self, url: str, headers: Mapping[str, str], read_body: Callable[[], bytes]) -> "Exchange | None":
        try:
            request = exchange.read_request(url, headers, read_body())
        except Exception as error:
            self.note_gap("request", error)
            return None
        if request is None or (number := self.run.write(exchange.begin_call, request)) is None:
            return None
        self.holds_a_loop |= any(message.role == "tool" for message in request.prompt)
        return Exchange(self, url, request, number)

    def note_gap(self, part: str, error: Exception) -> None:
        # The error's own words could quote text that was to be redacted.
        limit = f"{exchange.MAX_BODY_BYTES // 10**6} MB"
        self.gap = f"a client's {part} was over {limit} or could not be read ({type(error).__name__})"


class Exchange:
    """One call whose response is on its way. No method raises."""

    def __init__(self, owner: Exchanges, url: str, request: exchange.Request, number: int) -> None:
        self._owner, self._request, self._number = owner, request, number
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
            if is_whole:
                self._owner.note_gap("response", fault)
        self._owner.run.write(RunBuilder.reply, self._number, reply)
        provider = reply.columns.get("provider", self._request.columns["provider"])
        if provider == "ollama" and "status" not in reply.columns:
            self._lacks_window = self._window_key not in self._owner.windows
            self._put_window()

    def take_window_url(self) -> str | None:
        """Where to ask for the model's window, if that is due."""
        is_due, self._lacks_window = self._lacks_window and not self._owner.run.has_ended, False
        return self._ps_url if is_due else None

    def note_loaded_models(self, ps_body: bytes | None) -> None:
        """None if the server did not tell, and then it is not asked again."""
        with suppress(Exception):
            window = ollama.loaded_window(ps_body, self._request.columns["model"]) if ps_body else None
            if window or not ps_body:
                self._owner.windows[self._window_key] = window
                self._put_window()

    @property
    def _window_key(self) -> tuple[Any, ...]:
        return self._ps_url, self._request.columns["model"], self._request.columns.get("model_window")

    def _put_window(self) -> None:
        if loaded := self._owner.windows.get(self._window_key):
            # Another caller may have had the model loaded again since, with a larger window.
            window = min(loaded, self._request.columns.get("model_window") or loaded)
            self._owner.run.write(lambda run: run.put("calls", call=self._number, model_window=window))
