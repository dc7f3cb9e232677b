"""A webhook receiver on loopback that verifies signatures and records the messages."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.jobs import SECRET


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        try:
            message = Webhook(self.server.secret).verify(
                self.rfile.read(length), dict(self.headers)
            )
        except WebhookVerificationError:
            status = 401
        else:
            message["id"] = self.headers["webhook-id"]
            status = self.server.get_status(message)
            self.server.attempts.append(message)
            if status == 204:
                self.server.accepted.append(message)
        self.send_response(status)
        for name, value in self.server.response_headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class WebhookReceiver(ThreadingHTTPServer):
    """Binds its port on construction, and refuses connections until `start`."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}/jobs"
        self.get_status = lambda message: 204
        self.secret, self.response_headers = SECRET, {}
        self.attempts, self.accepted = [], []
        self.is_started = False

    def start(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        self.is_started = True

    def handle_error(self, request, client_address):
        """Ignore connection errors: the crash test kills senders mid-request."""

    def list_event_types(self, job_id):
        return [message["type"] for message in self.accepted if message["data"]["id"] == job_id]


@contextmanager
def run_receiver():
    with WebhookReceiver() as receiver:
        try:
            yield receiver
        finally:
            if receiver.is_started:
                receiver.shutdown()
