"""The tasks of test_celery.py, which both it and its worker process import."""
from celery import Celery

app = Celery("tasks")


@app.task(name="add")
def add(a, b):
    return a + b


@app.task(name="total")
def total(numbers):
    return sum(numbers)


@app.task(name="flaky", bind=True, max_retries=2)
def flaky(self, failures):
    if self.request.retries < failures:
        raise self.retry(exc=ValueError("not yet"), countdown=0)
    return self.request.retries
