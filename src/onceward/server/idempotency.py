"""`Idempotency-Key`: a write is done once, and a retry of it is given the first reply."""

import hashlib
import hmac
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import orjson

from onceward.actions.receiving import unquoted
from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.values import digest
from onceward.ledger import stored_responses
from onceward.ledger.transaction import Transaction
from onceward.server.encoding import encode
from onceward.server.endpoint import Call, Effect, Endpoint
from onceward.server.errors import KeyReused, ReplyForgotten

KEY_CHARACTERS = 255


class StoredResponse(NamedTuple):
    body: bytes
    etag: int | None = None
    replayed: bool = False


class KeyedWrite:
    """A key belongs to one identity and one memory, so callers cannot meet each other's replies."""

    def __init__(self, call: Call, endpoint: Endpoint, arguments: Mapping[str, Any], key: str) -> None:
        # The header's draft standard puts the key in quotes, and most clients do not.
        key = unquoted(key)
        if not 0 < len(key) <= KEY_CHARACTERS:
            raise InvalidInput(f"an Idempotency-Key has from 1 to {KEY_CHARACTERS} characters")
        self._call = call
        self._effect = endpoint.effect
        self._key_hash = digest([call.by, key])
        # Signed with the key, which is not stored: a forgotten text cannot be confirmed by guessing it.
        request = json.dumps([endpoint.name, arguments, call.if_match], sort_keys=True)
        self._request_hash = hmac.new(key.encode(), request.encode(), hashlib.sha256).hexdigest()

    def run(self, write: Callable[[], Any]) -> StoredResponse:
        """A write that fails records nothing, so its key may be used again."""
        ledger = self._call.ledger
        if self._effect is Effect.WRITE:
            with ledger.write() as tx:
                return self._replay(tx) or self._keep(tx, write())
        with ledger.read() as tx:
            if reply := self._replay(tx):
                return reply
        result = write()
        if not self._call.memory.exists:
            return StoredResponse(encode(result))
        with ledger.write() as tx:
            return self._keep(tx, result)

    def _replay(self, tx: Transaction) -> StoredResponse | None:
        kept = stored_responses.find(tx, self._key_hash)
        if kept is None:
            return None
        if kept.request_hash != self._request_hash:
            raise KeyReused("this Idempotency-Key was used for another request; nothing was done")
        if kept.body is None:
            raise ReplyForgotten("this request was carried out, and its reply has since been forgotten")
        etag, _, body = kept.body.partition(" ")
        return StoredResponse(body.encode(), orjson.loads(etag), replayed=True)

    def _keep(self, tx: Transaction, result: Any) -> StoredResponse:
        reply = StoredResponse(encode(result), self._call.etag)
        shows_one_event = isinstance(result, Event) or getattr(result, "seq", None) == tx.seq
        kept = stored_responses.ResponseRecord(
            self._request_hash, f"{json.dumps(reply.etag)} {reply.body.decode()}"
        )
        stored_responses.keep(
            tx, self._key_hash, kept, result.seq if shows_one_event else stored_responses.ANY_EVENT
        )
        return reply
