import pytest

from voice.local.whisper_files import download_whisper
from voice.local.whisper_tokenizer import Tokenizer


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer(download_whisper() / "tokenizer.json")


def test_encode_gives_gpt2_token_ids(tokenizer):
    assert tokenizer.encode("Hello, world!") == [15496, 11, 995, 0]


@pytest.mark.parametrize("text", ["", " I-95,\tit's  Citroën\n", "\xa0\xad 🚗", "<|endoftext|>"])
def test_decode_inverts_encode(tokenizer, text):
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_decode_omits_special_tokens_and_replaces_partial_characters(tokenizer):
    end_of_text_id, (first_id, *_) = 50256, tokenizer.encode("🚗")
    assert tokenizer.decode([15496, first_id, end_of_text_id]) == "Hello\ufffd"
