"""The user's own language model: a function from a prompt to a reply, or an OpenAI-compatible endpoint."""

import http.client
import json
import os
import re
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from whyrank import limits
from whyrank.errors import InputError, WhyrankError

KEY_VARIABLE = "WHYRANK_LLM_KEY"
Llm = str | Callable[[str], str]

_ATTEMPTS, _LONGEST_WAIT, _TIMEOUT_SECONDS = 6, 60.0, 300
_REPLY_TOKENS = 1000
_PASSING = (408, 409, 429, 500, 502, 503, 504)
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_RESUME = "What was done is saved: run it again to go on."


class ModelError(WhyrankError):
    """A language model that cannot be reached, or that refuses."""


class LanguageModel:
    def __init__(self, llm: Llm, model: str | None = None) -> None:
        self._llm: Callable[[str], str] | _Endpoint = llm if callable(llm) else _Endpoint(str(llm), model)
        self.name = model or getattr(self._llm, "__name__", type(self._llm).__name__)

    def ask(self, prompt: str, fields: dict[str, Any]) -> dict[str, Any] | None:
        """The JSON object in its reply, which `fields` describes as a JSON schema does. None for a malformed reply."""
        schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
        reply = self._llm.complete(prompt, schema) if isinstance(self._llm, _Endpoint) else self._llm(prompt)
        return reply if isinstance(reply, dict) else object_in(str(getattr(reply, "content", reply)), fields)


def object_in(reply: str, fields: dict[str, Any]) -> dict[str, Any] | None:
    """Models put words, fences and their thinking around what they were asked for.

    >>> object_in('<think>{"grade": 0}?</think> Sure! ```json\\n{"grade": 2}```', {"grade": {}})
    {'grade': 2}
    """
    text = reply.rpartition("</think>")[2][: limits.QUERY_CHARACTERS]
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
        self._takes_schemas = True
        self._model = model or self._only_model()
        self.__name__ = re.split(r"[/\\]", self._model)[-1]  # A server may give the path of its file.

    def _only_model(self) -> str:
        listed = self._request("/models", None)
        names = [str(each.get("id")) for each in listed.get("data") or () if isinstance(each, dict)]
        if len(names) != 1:
            raise InputError(f"Name the model with --model. {self._url} has: {', '.join(names[:20]) or 'none'}.")
        return names[0]

    def complete(self, prompt: str, schema: dict[str, Any]) -> str:
        body: dict[str, Any] = {"model": self._model, "messages": [{"role": "user", "content": prompt}]}
        body |= {"temperature": 0, "max_tokens": _REPLY_TOKENS}
        shape = {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}}
        try:
            reply = self._request("/chat/completions", body | shape if self._takes_schemas else body)
        except _Refused:
            if not self._takes_schemas:
                raise
            self._takes_schemas = False
            return self.complete(prompt, schema)
        try:
            return str(reply["choices"][0]["message"]["content"])
        except (KeyError, IndexError, TypeError):
            return ""

    def _request(self, path: str, body: dict[str, Any] | None) -> dict[str, Any]:
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        request = urllib.request.Request(self._url + path, json.dumps(body).encode() if body else None, headers)
        for attempt in range(1, 1 + _ATTEMPTS):
            wait = min(_LONGEST_WAIT, 2.0**attempt / 4)
            try:
                with self._opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
                    return _envelope(response.read(limits.MEGABYTE))
            except urllib.error.HTTPError as error:
                said = " ".join(error.read(300).decode(errors="replace").split())
                problem = f"{self._url} answered {error.code}: {said.replace(self._key or chr(0), '…')}"
                if error.code not in _PASSING:
                    advice = (
                        f"Put your key in {KEY_VARIABLE}."
                        if error.code in (401, 403)
                        else "Check the address and --model."
                    )
                    raise (_Refused if error.code in (400, 422) else ModelError)(
                        f"{problem} {advice} {_RESUME}"
                    ) from None
                asked = error.headers.get("Retry-After", "")
                wait = min(_LONGEST_WAIT, float(asked)) if re.fullmatch(r"\d+(\.\d+)?", asked) else wait
            except urllib.error.URLError as error:
                raise ModelError(
                    f"{self._url} cannot be reached ({error.reason}). Start the server. {_RESUME}"
                ) from None
            except (OSError, http.client.HTTPException) as error:
                problem = f"{self._url} broke off ({error})."
            time.sleep(wait * (attempt < _ATTEMPTS))
        raise ModelError(f"{problem} That was try {_ATTEMPTS}. {_RESUME}")


class _Refused(ModelError):
    """The server finds fault with the request, as some do with a schema for the reply."""
