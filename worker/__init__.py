"""The Celery worker, and the supervisor that keeps it and its jobs alive."""
