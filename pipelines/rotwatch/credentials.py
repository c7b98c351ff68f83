"""Replaces the keys, tokens and passwords in a text with masks. Equal secrets get equal masks.

The formats are those that their issuers publish, and that gitleaks lists. Lengths are left open, so that a key that
was cut short is masked too. A string that is only random, such as a commit's hash or an id, is never masked.
"""

import re
from hashlib import blake2b
from typing import Any

_MASK = "masked_"
# An escape, as in JSON's `\n` or an address's `%3D`, ends in a character that would hide the start of a word.
_WORD_START = r"(?:(?<![A-Za-z0-9\\])|(?<=\\\\)|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_BASE62, _URL_SAFE, _BASE64 = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[A-Za-z0-9+/]"
# How each kind of token begins -> the rest of it.
_TOKENS = {
    # OpenAI, Anthropic, OpenRouter, DeepSeek and others; then Groq, xAI, Perplexity, NVIDIA, Tavily and Cerebras.
    ("sk-", "gsk_", "xai-", "pplx-", "nvapi-", "tvly-", "csk-"): f"{_URL_SAFE}{{16,}}",
    # Hugging Face, Replicate, npm, GitHub, Stripe, Linear, Notion, Databricks, Shopify, Sentry and DigitalOcean.
    (
        *("hf_", "r8_", "npm_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "sk_live_", "sk_test_", "rk_live_", "rk_test_"),
        *("whsec_", "lin_api_", "ntn_", "dapi", "shpat_", "shpss_", "sntryu_", "dop_v1_", "doo_v1_"),
    ): f"{_BASE62}{{20,}}",
    # LangSmith, GitHub, GitLab, PyPI, Slack, Pinecone, Vault, Grafana, Google and age.
    (
        *("lsv2_", "github_pat_", "glpat-", "gldt-", "glrt-", "pypi-AgE", "xoxb-", "xoxp-", "xoxa-", "xoxe-", "xoxs-"),
        *("xapp-", "pcsk_", "hvs.", "glsa_", "AIza", "ya29.", "GOCSPX-", "AGE-SECRET-KEY-"),
    ): f"{_URL_SAFE}{{20,}}",
    # AWS and Bedrock, SendGrid, Slack's web hooks, and JSON web tokens.
    ("AKIA", "ASIA"): "[A-Z0-9]{16}(?![A-Za-z0-9])",
    ("ABSK", "bedrock-api-key-"): f"{_BASE64}{{40,}}=*",
    ("SG.",): rf"{_URL_SAFE}{{16,}}\.{_URL_SAFE}{{16,}}",
    ("hooks.slack.com/services/",): "[A-Za-z0-9/]{30,}",
    ("eyJ",): rf"{_URL_SAFE}{{10,2000}}\.eyJ{_URL_SAFE}{{10,}}(?:\.{_URL_SAFE}*)?",
}
_TOKEN_STARTS = [start for starts in _TOKENS for start in starts]
_TOKEN = re.compile(
    _WORD_START + "(?:" + "|".join(f"(?:{'|'.join(map(re.escape, key))}){rest}" for key, rest in _TOKENS.items()) + ")",
    re.ASCII,
)
# Without its last line if it was cut short, and with its line ends escaped if it stands in JSON.
_PRIVATE_KEY = re.compile(
    r"(?P<opening>-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----)"
    r"(?:(?P<whole>[^\"'-]{0,200}(?:-(?!----)[^\"'-]{0,200}){0,9}[^\"'-]{0,20000})(?=-----END)"
    r"|(?P<cut>(?:(?:\s|\\+[nr])*+[A-Za-z0-9+/=]{16,})+))"
)
_QUOTE = r"(?:\\*+[\"'`])"
# What stands between a setting's name and its value, in code, a shell, JSON, YAML, XML or a sentence.
_IS_SET_TO = (
    rf"(?P<sign>>|&gt;|{_QUOTE}?(?:,?(?:\s|\\++n){{0,20}}{_QUOTE}?value{_QUOTE}?)?\]? {{0,20}}(?:=>|:=|[:=]) {{0,20}}"
    rf"| (?:is |provided: )?)(?P<quote>{_QUOTE})?"
)
# No mask, no placeholder, and none of what follows a closing quote in JSON.
_A_VALUE = rf"(?!{_MASK}|[$<{{%*,:}}\]])"
_IN_QUOTES = r"[^\s\"'`\\]"
_TOKEN_LIKE = r"[A-Za-z0-9_~+/.-]{16,}+=*+(?!\()"
# Secrets that only the words before them give away, by a word that must be in the text and what must follow it.
_IN_CONTEXT = {
    (("key", "token", "secret", "auth"), rf"{_IS_SET_TO}\S{{16}}"): re.compile(
        r"(?:(?:api|access|account|secret|subscription|signing|private|encryption|master)[_ -]?key|(?-i:_KEY)|secret"
        rf"|(?<!page.)(?<!page)(?<!next.)(?<!next)(?<!continuation.)(?<!continuation)token|(?<=[?&])key|(?<=\")auth)"
        rf"{_IS_SET_TO}(?P<secret>{_A_VALUE}(?(quote)(?:{_IN_QUOTES}{{16,500}}+(?={_QUOTE})|{_TOKEN_LIKE})|{_TOKEN_LIKE}))",
        re.IGNORECASE,
    ),
    (("bearer ", "authorization"), ""): re.compile(
        rf"(?:bearer|authorization{_QUOTE}?[:=] ?{_QUOTE}?(?:basic|token)) (?P<secret>{_A_VALUE}{_TOKEN_LIKE})",
        re.IGNORECASE,
    ),
    (("sig",), "(?:nature)?="): re.compile(
        rf"[?&-]sig(?:nature)?=(?P<secret>{_A_VALUE}[\w%+/=-]{{24,}})", re.IGNORECASE
    ),
    (("pass", "pwd"), rf"(?:w(?:or)?d|phrase)?{_IS_SET_TO}\S{{6}}"): re.compile(
        rf"(?P<password>passw(?:or)?d|passphrase|(?-i:_PASS|_PWD)|;pwd){_IS_SET_TO}"
        rf"(?P<secret>{_A_VALUE}(?(quote){_IN_QUOTES}{{6,200}}+(?={_QUOTE})"
        r"|[^\s\"'`\\,;&<(){}\[\]]{6,200}+(?![(\[])))",
        re.IGNORECASE,
    ),
    (("curl ",), ""): re.compile(
        rf"curl (?:[^\n\"]{{0,300}}? )?(?:-u|--user) '?[\w.@-]{{1,80}}:(?P<secret>{_A_VALUE}{_IN_QUOTES}{{4,200}})"
    ),
}
# A search that begins with one fixed word takes a fraction of the time that the patterns would.
_SIGNS = [(re.compile(word + rest), pattern) for (words, rest), pattern in _IN_CONTEXT.items() for word in words]
_OF_A_TOKEN = bytes(chr(byte).isalnum() or chr(byte) in "_-+/." for byte in range(256))
_LONG_WORD = re.compile(b"\1" * 19 + b"+")
_IN_ADDRESS = re.compile(rf"://[^\s/:@\"'\\]{{0,200}}+:(?P<secret>(?!{_MASK}|[$<{{*])[^\s/\"'\\]{{1,200}})@(?=[\w\[])")
_LINE_ENDS = re.compile(r"\s|(?<!\\)\\++[nr]")
# A dotted name, a password's variable, a path, an address or a number.
_CODE = re.compile(
    r"(?!.*[0-9a-f]{24})[a-z_]\w*(?:\.(?:[a-z_]\w*|[A-Z][A-Z_]+|(?:[A-Z][a-z]+)+))+"
    r"|(?=.*passw)[a-z]*(?:_[a-z\d]+)+"
    r"|[.~]?/[a-z_./-]+[\w./-]{0,12}|https?://.*|[-+\d.]+(?:[eE][-+]?\d+)?"
)
_IN_A_FLAG = re.compile(r"(?<![\w-])--[\w-]*$")
_LEAST_RECOGNISED, _MOST_REMEMBERED = 8, 256

# Finds at least every text that `mask` would change, and is a pattern for RE2 too.
MAY_HOLD_A_SECRET = "|".join(
    [
        *map(re.escape, [*_TOKEN_STARTS, "PRIVATE KEY"]),
        r"://[^/\s]*@",
        f"(?i:{'|'.join(word for words, _ in _IN_CONTEXT for word in words)})",
    ]
).replace("\\ ", " ")


def mask(text: str, remembered: dict[str, str] | None = None) -> str:
    """Masks each secret in the text.

    Those that only their context gave away are added to `remembered`, and are then masked wherever they stand.
    """
    if len(text) < _LEAST_RECOGNISED:
        return text
    if (words := _long_words(text)) and any(map(words.__contains__, _TOKEN_STARTS)):
        text = _TOKEN.sub(lambda found: _mask_for(found[0]) if _looks_random(found[0]) else found[0], text)
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(_masked_private_key, text)
    if "@" in text and "://" in text:
        text = _IN_ADDRESS.sub(lambda found: _masked_in(found, remembered), text)
    lower = text.lower()
    for pattern in dict.fromkeys([pattern for sign, pattern in _SIGNS if sign.search(lower)]):
        text = pattern.sub(lambda found: _masked_in(found, remembered) if _is_secret(found) else found[0], text)
    for secret, its_mask in (remembered or {}).items():
        text = text.replace(secret, its_mask)
    return text


def mask_all(value: Any) -> Any:
    """Masks every text in JSON-like data."""
    if isinstance(value, dict):
        return {key: mask_all(item) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_all(item) for item in value]
    return mask(value) if isinstance(value, str) else value


def _long_words(text: str) -> str:
    """Returns the only parts of a text that can be tokens. Marking each character first is the quickest way."""
    marks = text.encode("ascii", "replace").translate(_OF_A_TOKEN)
    return " ".join([text[found.start() : found.end()] for found in _LONG_WORD.finditer(marks)])


def _mask_for(secret: str) -> str:
    """Returns a secret's mask, in letters only, so that no reader takes a part of it for a number."""
    digest = blake2b(secret.encode(errors="replace"), digest_size=6).digest()
    return _MASK + "".join(chr(ord("a") + byte % 26) for byte in digest)


def _looks_random(token: str) -> bool:
    """Tells a key from a name such as sk-learn-is-a-fine-library."""
    rest = token[4:]
    is_dense = any(len(part) >= 12 for part in re.split(r"[-_./]", rest))
    return is_dense and (any(map(str.isdigit, rest)) or rest != rest.lower())


def _is_secret(found: re.Match[str]) -> bool:
    value, sign = found["secret"], found.groupdict().get("sign", "")
    if sign == " " and not _IN_A_FLAG.search(found.string, max(0, found.start() - 40), found.start()):
        return False
    if name := found.groupdict().get("password"):
        if found["quote"] or (sign in (">", "&gt;") and found.string.startswith(("</", "&lt;/"), found.end())):
            return True
        # With no quotes, a plain word is a password only in the environment. In code it is a variable or a type.
        return not _CODE.fullmatch(value) and (any(map(str.isdigit, value)) or (name.isupper() and sign == "="))
    if found[0].startswith("curl "):
        return True
    is_of_mixed_case = len(value) < 3 * sum(map(str.isupper, value)) and not value.isupper()
    return not _CODE.fullmatch(value) and (is_of_mixed_case or any(map(str.isdigit, value)))


def _masked_in(found: re.Match[str], remembered: dict[str, str] | None) -> str:
    # A full stop may end the sentence.
    secret = found["secret"].rstrip(".") or found["secret"]
    its_mask, start = _mask_for(secret), found.start("secret") - found.start()
    # A password such as "postgres" is also a word.
    is_telling = len(secret) >= _LEAST_RECOGNISED and not secret.isalpha() and any(map(str.isalpha, secret))
    if remembered is not None and is_telling:
        remembered[secret] = its_mask
        if len(remembered) > _MOST_REMEMBERED:
            del remembered[next(iter(remembered))]
    return found[0][:start] + its_mask + found[0][start + len(secret) :]


def _masked_private_key(found: re.Match[str]) -> str:
    body = _LINE_ENDS.sub("", found["whole"] or found["cut"] or "")
    return found[0] if len(body) < 2 * _LEAST_RECOGNISED else f"{found['opening']} {_mask_for(body)} "
