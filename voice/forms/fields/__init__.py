"""Built-in field types."""

from voice.forms.fields.code import CodeField
from voice.forms.fields.compound import CompoundField
from voice.forms.fields.date import DateField
from voice.forms.fields.phone import PhoneField
from voice.forms.fields.text import ChoiceField, NotesField, TextField

__all__ = [
    "ChoiceField",
    "CodeField",
    "CompoundField",
    "DateField",
    "NotesField",
    "PhoneField",
    "TextField",
]
