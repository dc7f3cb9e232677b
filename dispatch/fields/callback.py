"""The number on which to call the driver back."""

from voice.forms.fields import PhoneField

CALLBACK = PhoneField(
    name="callback",
    label="Callback",
    gating="verified",
    questions=(
        "What number can we call you back on?",
        "Please say the number one digit at a time, starting with the area code.",
        "Please enter the ten digits on your keypad, or say them slowly.",
    ),
    read_back_template="I have {value}.",
)
