"""A motor club's member number, or an insurance policy's."""

from dataclasses import dataclass, replace

from voice.forms.fields import CodeField
from voice.forms.parse_input import Extraction, ParseInput


@dataclass(frozen=True, kw_only=True, eq=False)
class MemberNumberField(CodeField):
    def parse(self, turn: ParseInput) -> Extraction | None:
        phrase = turn.phrase.mask_matches("triple a|aaa(?= number| member)")
        return super().parse(replace(turn, phrase=phrase))

    def validate(self, entered: object) -> str:
        """Each issuer has its own punctuation, so a typed number is kept as it is."""
        return self.require_text(entered)


MEMBER_NUMBER = MemberNumberField(
    name="member_number",
    label="Member number",
    description="The member or policy number",
    gating="none",
    is_asked=False,
    length=(6, 20),
    has_letters=True,
    questions=("What's your member or policy number?",),
    stt_prompt="",
    name_pattern=r"member(?:ship)?(?: number)?|policy",
    cue_pattern=(
        r"(?:member|membership|policy|account|(?<!insurance )(?<!registration )card|aaa|triple a)"
        r"(?: (?:numbers?|id))?"
    ),
    # "My card number is" must not be taken for a phone number.
    cue_priority=1,
)
