from worker.webhook_sender import WebhookSender as Courier

__all__ = ["Courier"]
