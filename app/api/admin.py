"""Keys, accounts, webhooks and the audit trail."""

from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field, HttpUrl

from app.api.guard import Body, TheBackend, TheCaller, router_for
from app.api.problems import documented
from app.core import accounts, audit, keys, webhooks
from app.core.access import DEFAULT_CLINIC, Role
from models.result import Plain

router = router_for("admin", tag="Administration")

Clinic = Annotated[str | None, Field(description=f"By default `{DEFAULT_CLINIC}`. An admin has none.")]
Shown = Annotated[str, Field(description="Shown only in this reply.")]


class NewKey(Body):
    role: Role
    clinic: Clinic = None
    label: str | None = Field(default=None, description="What the key is for. Its reviews carry this name.")


class CreatedKey(keys.Key):
    key: Shown


class Keys(Plain):
    items: list[keys.Key]


class NewAccount(Body):
    name: str
    role: Literal["clinician", "admin"]
    clinic: Clinic = None
    password: str | None = Field(default=None, description="Generated unless given.")


class CreatedAccount(accounts.Account):
    password: Shown


class Accounts(Plain):
    items: list[accounts.Account]


class NewWebhook(Body):
    url: HttpUrl
    clinic: Clinic = None


class CreatedWebhook(webhooks.Webhook):
    secret: Shown


class Webhooks(Plain):
    items: list[webhooks.Webhook]


@router.post("/keys", status_code=201)
def create_key(backend: TheBackend, caller: TheCaller, new: NewKey) -> CreatedKey:
    """Make an API key. Only its hash is stored."""
    with backend.transaction() as db:
        key, secret = keys.create(db, caller, new.role, new.clinic, new.label)
    return CreatedKey(**key.model_dump(), key=secret)


@router.get("/keys")
def list_keys(backend: TheBackend) -> Keys:
    """List the keys, revoked ones too."""
    with backend.reading() as db:
        return Keys(items=keys.listing(db))


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(backend: TheBackend, caller: TheCaller, key_id: str) -> None:
    """Revoke a key, from the next request on."""
    with backend.transaction() as db:
        keys.revoke(db, caller, key_id)


@router.post("/accounts", status_code=201, responses=documented(409))
def create_account(backend: TheBackend, caller: TheCaller, new: NewAccount) -> CreatedAccount:
    """Make an account for the site."""
    with backend.transaction() as db:
        account, password = accounts.create(db, caller, new.name, new.role, new.clinic, new.password)
    return CreatedAccount(**account.model_dump(), password=password)


@router.get("/accounts")
def list_accounts(backend: TheBackend) -> Accounts:
    """List the accounts, disabled ones too."""
    with backend.reading() as db:
        return Accounts(items=accounts.listing(db))


@router.post("/accounts/{account_id}/reset")
def reset_password(backend: TheBackend, caller: TheCaller, account_id: str) -> CreatedAccount:
    """Generate a new password and end the account's sessions. A disabled account works again."""
    with backend.transaction() as db:
        account, password = accounts.reset_password(db, caller, account_id)
    return CreatedAccount(**account.model_dump(), password=password)


@router.post("/accounts/{account_id}/disable", status_code=204)
def disable_account(backend: TheBackend, caller: TheCaller, account_id: str) -> None:
    """Disable an account and end its sessions."""
    with backend.transaction() as db:
        accounts.disable(db, caller, account_id)


@router.post("/webhooks", status_code=201)
def create_webhook(backend: TheBackend, caller: TheCaller, new: NewWebhook) -> CreatedWebhook:
    """Register an address to be told the id and status of each of a clinic's screenings as it ends."""
    with backend.transaction() as db:
        webhook, secret = webhooks.register(db, caller, new.clinic, new.url)
    return CreatedWebhook(**webhook.model_dump(), secret=secret)


@router.get("/webhooks")
def list_webhooks(backend: TheBackend) -> Webhooks:
    """List the registered addresses."""
    with backend.reading() as db:
        return Webhooks(items=webhooks.listing(db))


@router.delete("/webhooks/{webhook_id}", status_code=204)
def remove_webhook(backend: TheBackend, caller: TheCaller, webhook_id: str) -> None:
    """Remove an address, and the messages still owed to it."""
    with backend.transaction() as db:
        webhooks.remove(db, caller, webhook_id)


@router.get("/audit")
def read_audit_trail(
    backend: TheBackend, caller: TheCaller, query: Annotated[audit.Query, Query()]
) -> audit.AuditPage:
    """Read who did what, newest first."""
    with backend.reading() as db:
        return audit.page(db, caller, query)
