import pytest
from sqlalchemy import update
from standardwebhooks import Webhook, WebhookVerificationError

from app.core import webhooks
from app.core.tables.base import now
from app.core.tables.work import DeliveryRow
from tests.service.inprocess import finish_next
from tests.service.receiver import receiver
from tests.service.stack import post_scan
from tests.service.standin.science import refused, scored
from worker.webhook_sender import deliver_due


def retry_now(backend, webhook):
    with backend.transaction() as db:
        db.execute(update(DeliveryRow).values(due_at=now()))
    deliver_due(backend, webhook["id"])


def pending(admin):
    return [webhook["pending"] for webhook in admin.get("/v1/webhooks").json()["items"]]


def test_a_message_is_signed_and_carries_only_the_id_and_status(backend, admin, clinic, client_for):
    with receiver() as hook:
        webhook = admin.post("/v1/webhooks", json={"url": hook.url}).json()
        screening_id = post_scan(clinic, b"scan", patient_ref="P-1").json()["id"]
        post_scan(client_for("clinic", "another"), b"scan")
        for _ in range(2):
            finish_next(backend, scored(99))
        retry_now(backend, webhook)
        retry_now(backend, webhook)
    [message] = hook.messages
    verifier = Webhook(webhook["secret"])
    assert verifier.verify(message.body, message.headers) == {"id": screening_id, "status": "scored"}
    with pytest.raises(WebhookVerificationError):
        verifier.verify(message.body.replace(b"scored", b"failed"), message.headers)
    assert webhook["secret"] not in admin.get("/v1/webhooks").text


def test_a_redirect_or_an_error_is_retried_later_and_never_followed(backend, admin, clinic):
    with receiver(307, 500) as hook:
        webhook = admin.post("/v1/webhooks", json={"url": hook.url}).json()
        post_scan(clinic, b"scan")
        finish_next(backend, refused())
        for _ in range(2):
            deliver_due(backend, webhook["id"])
        assert (len(hook.messages), pending(admin)) == (1, [1])
        for _ in range(3):
            retry_now(backend, webhook)
    assert [message.path for message in hook.messages] == ["/hook"] * 3
    assert len({message.headers["webhook-id"] for message in hook.messages}) == 1
    assert pending(admin) == [0]


def test_an_address_that_stays_down_is_given_up(backend, admin, clinic, monkeypatch):
    monkeypatch.setattr(webhooks, "RETRY_DELAYS_S", (60,))
    with receiver() as hook:
        webhook = admin.post("/v1/webhooks", json={"url": hook.url}).json()
    post_scan(clinic, b"scan")
    finish_next(backend, scored())
    for left in (1, 0):
        retry_now(backend, webhook)
        assert pending(admin) == [left]


def test_a_removed_address_gets_nothing_more(backend, admin, clinic):
    with receiver() as hook:
        assert admin.post("/v1/webhooks", json={"url": hook.url.replace("http", "ftp")}).status_code == 422
        webhook = admin.post("/v1/webhooks", json={"url": hook.url}).json()
        post_scan(clinic, b"scan")
        finish_next(backend, scored())
        assert admin.delete(f"/v1/webhooks/{webhook['id']}").status_code == 204
        retry_now(backend, webhook)
    assert hook.messages == []
