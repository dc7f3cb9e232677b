"""A pharmacy's refill line. `python examples/refill.py` runs it in the terminal.

To answer LiveKit calls: `python -m livekit.agents start examples/refill.py`.
"""

from livekit.agents import AgentServer, JobContext

from voice.forms.agent import FormAgent
from voice.forms.fields import CodeField, DateField, PhoneField
from voice.forms.form import Form
from voice.forms.text import run_chat
from voice.parts import Models
from voice.settings import VoiceSettings

FORM = Form(
    greeting="Pharmacy refills. I'm an automated assistant.",
    fields=[
        CodeField(name="prescription", label="Prescription number", length=7),
        DateField(name="birth_date", label="Date of birth", name_pattern=r"birth\w*|born"),
        PhoneField(name="phone", label="Phone number", gating="verified"),
    ],
)
server = AgentServer()


async def order_refill(values: dict[str, str | None]) -> str:
    """Runs once, with verified values only. `phone` is None if the caller could not give it."""
    print(f"Refill ordered: {values}")
    return "Your refill has been ordered."


@server.rtc_session()
async def answer_call(context: JobContext) -> None:
    async with Models.load(VoiceSettings.load()).for_call() as parts:
        await FormAgent.for_form(parts, FORM, order_refill).run(room=context.room)
    await context.delete_room()


if __name__ == "__main__":
    run_chat(FORM, order_refill)
