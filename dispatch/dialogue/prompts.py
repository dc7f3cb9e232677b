"""The roadside sentences that are no field's question. No model writes any of them."""

from dispatch.backend import JobState, JobStatus
from voice.prompt import Prompt
from voice.spoken import say_digits

WELCOME_BACK = Prompt("I have what you told me before.")
CALL_911 = Prompt("If anyone is hurt or in danger, hang up and call nine one one now.")
NO_PRICE = Prompt("I can't quote a price. A dispatcher can.")
GO_AHEAD = Prompt("Go ahead.")
UPDATED = Prompt("I've updated your request.")
FOUND_REQUEST = Prompt("I found your request.")
NO_SUCH_REQUEST = Prompt("I can't find an open request with that number.")
GOODBYE = Prompt("Stay safe. Goodbye.")
CONNECTING = Prompt("Please hold while I try to reach a person.")
NOBODY_ANSWERED = Prompt("I'm sorry, nobody was able to pick up.")
NEED_NUMBER = Prompt("I'll ask a dispatcher to call you.")
WILL_CALL_BACK = Prompt("I've asked a dispatcher to call you back. Goodbye.")
CALL_AGAIN = Prompt("Please call us again. If you're in danger, call nine one one. Goodbye.")

_STATUS: dict[JobStatus, str] = {
    "received": "Your request is with our dispatchers. A truck hasn't been assigned yet.",
    "assigned": "A truck has been assigned.",
    "en_route": "A truck is on its way.",
    "on_scene": "The driver reports being at your location.",
    "cleared": "That job is marked as finished.",
    "cancelled": "That request has been cancelled.",
    "gone_on_arrival": "The driver reports that they couldn't find you.",
}


def announce_job(job: JobState) -> list[Prompt]:
    reference = Prompt(f"Your reference is {say_digits(job.reference)}.", is_cacheable=False)
    return [Prompt("Your request has been sent to our dispatchers."), reference]


def describe_status(job: JobState) -> list[Prompt]:
    status, minutes = Prompt(_STATUS[job.status]), job.minutes_away
    if job.status not in ("assigned", "en_route"):
        return [status]
    if minutes is None or minutes < 1:
        return [status, Prompt("I don't have an up to date arrival time.")]
    unit = "minute" if minutes == 1 else "minutes"
    return [status, Prompt(f"It's expected in about {minutes} {unit}.", is_cacheable=False)]
