"""Who is calling, and what each role may do."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal

from app.core.errors import Forbidden, ServiceError

Role = Literal["clinic", "clinician", "admin"]


class Revoked(ServiceError):
    """The caller's key or session ended while its request was under way."""


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    clinic: str | None
    actor: str
    """How the audit trail names this caller, such as `key:ID` or `account:NAME`."""
    key_id: str | None = None
    session_digest: str | None = field(default=None, repr=False, compare=False)

    def require(self, *roles: Role) -> None:
        if self.role not in roles:
            raise Forbidden(f"This needs the role {' or '.join(roles)}, and yours is {self.role}.")


# Whoever can run commands with the service's settings can already open its database.
OPERATOR = Caller("operator", "admin", None, "command-line")
SYSTEM = Caller("system", "admin", None, "system")


def digest(token: str) -> str:
    """Return what is stored of a key or session token. Both are random, so a fast hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
