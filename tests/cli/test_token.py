import json

import pytest

import onceward
from onceward.server.errors import Unauthenticated
from onceward.server.tokens import Tokens


def test_a_token_is_made_listed_and_revoked(cli, sqlite_url):
    secret = cli("token", "create", "worker", "--rights", "act,read", "--prefix", "team/").stdout.strip()
    with onceward.open(sqlite_url, embedder=None) as store:
        tokens = Tokens(store)
        access = tokens.authenticate(secret)
        assert (access.name, access.rights) == ("worker", ("read", "act"))
        assert (access.reaches("team/a"), access.reaches("default")) == (True, False)
        listed = cli("token", "list", "--json").stdout
        assert [(each["id"], each["status"]) for each in json.loads(listed)] == [(access.id, "active")]
        assert secret not in listed
        assert "revoked" in cli("token", "revoke", access.id).stdout
        with pytest.raises(Unauthenticated, match="revoked"):
            tokens.authenticate(secret)
        assert tokens.create_first() is None


def test_an_empty_prefix_never_opens_every_memory_by_accident(cli):
    assert "--all-memories" in cli("token", "create", "worker", "--prefix", "", status=2).stderr


def test_only_the_first_start_makes_a_token(store):
    assert Tokens(store).authenticate(Tokens(store).create_first()).reaches("any memory")
    assert Tokens(store).create_first() is None


def test_mistakes_are_named(store):
    with pytest.raises(onceward.InvalidInput, match="no right 'write'"):
        Tokens(store).create("worker", ["write"], memories=["a"])
    with pytest.raises(onceward.NotFound):
        Tokens(store).revoke("worker")
