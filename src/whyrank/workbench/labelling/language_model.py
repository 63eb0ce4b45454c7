"""The user's own language model: a function from a prompt to a reply, or an OpenAI-compatible endpoint."""

import email.utils
import http.client
import json
import os
import re
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from datetime import UTC
from typing import Any
from urllib.parse import urlsplit

from whyrank import limits
from whyrank.errors import InputError, WhyrankError

KEY_VARIABLE = "WHYRANK_LLM_KEY"
UNUSABLE = {
    "malformed": "the reply was not the JSON that was asked for",
    "cut_off": "the model ran out of tokens before it had answered",
    "filtered": "the server's content filter refused the passage",
}
Llm = str | Callable[[str], str]

_ATTEMPTS, _LONGEST_WAIT, _TIMEOUT_SECONDS = 6, 120.0, 300
_REPLY_TOKENS = 8000  # A reasoning model's thoughts count too.
_PASSING = (408, 409, 429)  # And every status from 500, as OpenAI's own client has it.
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|ResponsibleAI", re.IGNORECASE)
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_NEEDS_KEY = f"Put your key in {KEY_VARIABLE}. "
_RESUME = "What was done is saved: run it again to go on."


class ModelError(WhyrankError):
    """A language model that cannot be reached, or that refuses."""


class _Unusable(Exception):
    """No answer to this one prompt, though others may get theirs."""


class _Refused(ModelError):
    """The server finds fault with the request."""

    def __init__(self, message: str, said: str) -> None:
        super().__init__(message)
        self.said = said


class LanguageModel:
    def __init__(self, llm: Llm, model: str | None = None) -> None:
        self._llm: Callable[[str], str] | _Endpoint = llm if callable(llm) else _Endpoint(str(llm), model)
        self.name = model or getattr(self._llm, "__name__", type(self._llm).__name__)

    def ask(self, prompt: str, fields: dict[str, Any]) -> dict[str, Any] | str:
        """The JSON object in its reply, which `fields` describes as a JSON schema does, or a key of `UNUSABLE`."""
        schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
        try:
            reply = self._llm.complete(prompt, schema) if isinstance(self._llm, _Endpoint) else self._llm(prompt)
        except _Unusable as error:
            return str(error)
        found = reply if isinstance(reply, dict) else object_in(str(getattr(reply, "content", reply)), fields)
        return found or "malformed"


def object_in(reply: str, fields: dict[str, Any]) -> dict[str, Any] | None:
    """Models put words, fences and their thinking around what they were asked for.

    >>> object_in('<think>{"grade": 0}?</think> Sure! ```json\\n{"grade": 2}```', {"grade": {}})
    {'grade': 2}
    """
    text = reply.rpartition("</think>")[2].partition("<think>")[0][: limits.QUERY_CHARACTERS]
    for brace in list(re.finditer(r"\{", text))[: limits.NESTING]:
        try:
            value = json.JSONDecoder(strict=False).raw_decode(text, brace.start())[0]
        except (ValueError, RecursionError):
            continue
        if value.keys() >= fields.keys():
            return dict(value)
    return None


def _envelope(body: bytes) -> dict[str, Any]:
    """A server's whole reply, which holds the model's. Empty if it is no JSON object."""
    try:
        value = json.loads(body.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Text goes only where the user said."""

    def redirect_request(self, *arguments: Any, **named: Any) -> None:
        return None


class _Endpoint:
    def __init__(self, url: str, model: str | None) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or "@" in parts.netloc or parts.query:
            raise InputError(
                "A language model is a function, or an address such as http://localhost:11434/v1. "
                f"A key goes in {KEY_VARIABLE}, never in the address."
            )
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._url, self._key = f"{parts.scheme}://{parts.netloc}{path}", os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a character that no key has. Set it again.")
        proxies: dict[str, str] | None = {} if _LOOPBACK.fullmatch(parts.hostname or "") else None
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies), _NoRedirects)
        self._options: dict[str, Any] = {"temperature": 0, "max_tokens": _REPLY_TOKENS, "response_format": None}
        self._model = model or self._only_model()
        self.__name__ = re.split(r"[/\\]", self._model)[-1]  # A server may give the path of its file.

    def _only_model(self) -> str:
        listed = self._request("/models", None)
        names = [str(each.get("id")) for each in listed.get("data") or () if isinstance(each, dict)]
        if len(names) != 1:
            raise InputError(f"Name the model with --model. {self._url} has: {', '.join(names[:20]) or 'none'}.")
        return names[0]

    def complete(self, prompt: str, schema: dict[str, Any]) -> str:
        body = {"model": self._model, "messages": [{"role": "user", "content": prompt}], **self._options}
        if "response_format" in body:
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        try:
            choices = self._request("/chat/completions", body).get("choices")
        except _Refused as error:
            if _FILTERED.search(error.said):
                raise _Unusable("filtered") from None
            if not self._options:
                raise
            self._do_without(error.said)
            return self.complete(prompt, schema)
        if not isinstance(choices, list):
            raise ModelError(f"{self._url} gave no chat completion. Check the address, which often ends in /v1.")
        choice = choices[0] if choices and isinstance(choices[0], dict) else {}
        message = choice["message"] if isinstance(choice.get("message"), dict) else {}
        if choice.get("finish_reason") == "length":
            raise _Unusable("cut_off")
        if choice.get("finish_reason") == "content_filter" or message.get("refusal"):
            raise _Unusable("filtered")
        return str(message.get("content"))

    def _do_without(self, said: str) -> None:
        """Reasoning models refuse `temperature` and `max_tokens`, and some servers a schema. The refusal says which."""
        name = next((name for name in self._options if name in said), None) or list(self._options)[-1]
        value = self._options.pop(name)
        if name == "max_tokens" and "max_completion_tokens" in said and "context" not in said:
            self._options = {"max_completion_tokens": value, **self._options}

    def _request(self, path: str, body: dict[str, Any] | None) -> dict[str, Any]:
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        request = urllib.request.Request(self._url + path, json.dumps(body).encode() if body else None, headers)
        for attempt in range(1, 1 + _ATTEMPTS):
            wait = 2.0**attempt / 4
            try:
                with self._opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
                    return _envelope(response.read(limits.MEGABYTE))
            except urllib.error.HTTPError as error:
                said = " ".join(error.read(10_000).decode(errors="replace").split()).replace(self._key or chr(0), "…")
                problem = f"{self._url} answered {error.code}: {said[:300]}"
                if (error.code < 500 and error.code not in _PASSING) or "insufficient_quota" in said:
                    advice = {401: _NEEDS_KEY, 403: _NEEDS_KEY, 429: ""}.get(
                        error.code, "Check the address and --model. "
                    )
                    message = f"{problem} {advice}{_RESUME}"
                    raise (_Refused(message, said) if error.code in (400, 422) else ModelError(message)) from None
                wait = retry_after(error.headers.get("Retry-After", ""), wait)
            except urllib.error.URLError as error:
                raise ModelError(
                    f"{self._url} cannot be reached ({error.reason}). Start the server. {_RESUME}"
                ) from None
            except (OSError, http.client.HTTPException) as error:
                problem = f"{self._url} broke off ({error})."
            if wait > _LONGEST_WAIT:
                raise ModelError(f"{problem} It asks for a pause of {wait:,.0f} seconds. {_RESUME}")
            time.sleep(wait * (attempt < _ATTEMPTS))
        raise ModelError(f"{problem} That was try {_ATTEMPTS}. {_RESUME}")


def retry_after(header: str, usual: float) -> float:
    """The seconds to wait. The header gives a number of them, or a date.

    >>> [retry_after(header, 9.0) for header in ("2", "Wed, 21 Oct 2015 07:28:00 GMT", "soon")]
    [2.0, 0.0, 9.0]
    """
    if re.fullmatch(r"\d+(\.\d+)?", header.strip()):
        return float(header)
    try:
        date = email.utils.parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return usual
    return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())
