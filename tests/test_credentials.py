"""Every key here is invented, and is put together at run time so that no scanner takes this file for a leak."""

import json
import random
import re
import string

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from invented_keys import PLANTS, plant
from rotwatch.credentials import MAY_HOLD_A_SECRET, mask

quick = settings(max_examples=200, derandomize=True, deadline=None)
WRAPPINGS = {
    "as it is": str,
    "in JSON": lambda text: json.dumps({"result": f"Found:\n{text}\n"}),
    "in JSON twice": lambda text: json.dumps(json.dumps({"result": f"Found:\n{text}\n"})),
    "in a repr": lambda text: repr([f"Found:\t{text}"]),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("kind", PLANTS)
def test_a_secret_is_masked_once_and_alike_however_it_is_wrapped(kind, wrapping):
    for seed in range(20):
        text, secret = plant(kind, seed)
        wrapped = WRAPPINGS[wrapping](text)
        masked = mask(wrapped)
        assert secret[-8:] not in masked and secret[:10] not in masked, masked
        assert re.findall(r"masked_\w+", masked) == re.findall(r"masked_\w+", mask(text))
        assert mask(masked) == masked
        assert pc.match_substring_regex(pa.array([wrapped]), MAY_HOLD_A_SECRET)[0].as_py()
        if "JSON" in wrapping:
            assert json.loads(masked)


def test_other_secrets_get_other_masks():
    assert len({mask(plant("openai", seed)[0]) for seed in range(500)}) == 500


@pytest.mark.parametrize("kind", ["openai", "private key"])
def test_a_key_that_was_cut_short_is_masked(kind):
    text, secret = plant(kind, 1)
    assert secret[:12] not in mask(text[: text.index(secret) + 30])


def test_a_plain_word_is_a_password_only_in_the_environment():
    assert "correcthorse" not in mask("POSTGRES_PASSWORD=correcthorse")
    assert "correcthorse" in mask("login(password=correcthorse)")


def test_a_secret_that_its_context_gave_away_is_then_masked_alone():
    text, secret = plant("azure", 1)
    remembered = {}
    assert mask(text, remembered).split()[-1] == mask(f"It is {secret}", remembered).split()[-1] != secret
    assert mask("postgres://postgres:postgres@db", remembered).count("postgres") == 2
    assert mask("postgres is up", remembered) == "postgres is up"


@pytest.mark.parametrize(
    "text",
    [
        "Fixed in 66cf81ce9303eba8119f26d7ad570bc2d8c0cc41, run 81015ed428b14c42.",
        "thread_id=0b8f6c1e-5d3a-4c57-9a0e-2f6d1c7b8e94 call_Qx7RtY2mZ9pLw4Kd8sVb3NcE toolu_01A09q90qw90lq917835lq9",
        '{"next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA", "idempotency_key": "9f86d081884c7d659a2feaa0c55ad015"}',
        '{"max_tokens": 4096, "token": 1.2345678901234567e-05, "password": null}',
        "pip install sk-learn-is-a-fine-library; see task-management-configuration2 and hf_hub_download",
        "token = self.config.oauth2_access_token; api_key = os.environ['OPENAI_API_KEY']",
        "access_token = refresh_oauth2_access_token(client); password: string; password = get_password2()",
        'self.password = password_hash2; <label for="password">Password</label> cache_key: 9f86d081884c7d659a2feaa0',
        "The token tokenizers-0.15.2-cp311 needs --password or a passphrase prompt2. PWD=/Users/Ada first_pass=step12",
        '{"fields":[{"label":"Password:"}]},{"id":"call_1","token":"https://example.invalid/oauth2/token"}',
        "token = token.ERRORTOKEN; secret = models.SharedSecret",
        "api_key=YOUR_API_KEY_GOES_HERE secret: /run/secrets/database_password_v2 password=${DB_PASSWORD}",
        "https://user@example.invalid:8080/a?key=name git@example.invalid:team/repo.git redis://:${PASSWORD}@cache",
        "-----BEGIN PUBLIC KEY-----\nMFwwDQYJKoZIhvcNAQEBBQADSwAwSAJBAK\n-----END PUBLIC KEY-----",
        "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08 ASIAPACIFICREGIONALOFFICE",
    ],
)
def test_hashes_ids_and_code_stay(text):
    assert mask(text) == text


PIECES = ["sk-", "eyJ", ".", "token", "password", "=", ":", '"', "\\", "\n", " ", "://", "@", "Bearer ", "a1B2" * 5]
PIECES += ["-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"]


TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=6).map("".join)
DATA = st.recursive(TEXTS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=9)


@quick
@given(DATA, st.sampled_from(["Password:", "api_key=", "token is ", "curl -u a:"]), st.sampled_from([":", ": "]))
def test_json_stays_json(data, label, colon):
    masked = mask(json.dumps([{"label": label}, 1234567, label, data, label, data], separators=(",", colon)))
    assert json.loads(masked)[:3] == [{"label": label}, 1234567, label]


@pytest.mark.parametrize(
    "piece", ["sk-", "eyJ", "-eyJ", "://a:", "token=", "password=", "\\", PIECES[-2], "password\\", "curl ", "token\n"]
)
def test_a_text_that_is_made_of_openings_does_not_stall(piece):
    tail = "".join(random.Random(0).choices(string.ascii_lowercase, k=50))
    assert mask(piece * (200_000 // len(piece)) + f", {tail} @ key passw").endswith(f"{tail} @ key passw")
