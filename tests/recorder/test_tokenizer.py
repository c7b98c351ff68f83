"""CI runs this with tokenizers 0.x and with 1.x."""

import json

from rotwatch.sources.recorder.tokenizer import token_counter


def test_a_file_s_own_padding_and_truncation_change_no_count(tmp_path):
    padding = {"strategy": {"Fixed": 8}, "direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "?"}
    tokenizer = {
        "version": "1.0",
        "padding": padding,
        "truncation": {"max_length": 8, "strategy": "LongestFirst", "stride": 0, "direction": "Right"},
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    count = token_counter(str(tmp_path))
    assert [count("a " * words) for words in (2, 20)] == [2, 20]
