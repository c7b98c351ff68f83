"""Secrets that are shaped like real ones, drawn from a seed."""

import random
import string
import textwrap

LETTERS = string.ascii_letters + string.digits
# Kind -> a text with a place for the secret, the secret's characters, and its length.
PLANTS = {
    "openai": ("My key is sk" + "-proj-{}.", LETTERS + "_-", 120),
    "anthropic": ("export ANTHROPIC_API_KEY=sk" + "-ant-api03-{}", LETTERS + "_-", 95),
    "github": ("git remote: gh" + "p_{}", LETTERS, 36),
    "hugging face": ("login(h" + "f_{})", string.ascii_letters, 34),
    "google": ("GET /v1/models?key=AI" + "za{}&alt=sse", LETTERS + "_-", 35),
    "aws id": ("Use AK" + "IA{} for it", string.ascii_uppercase + "234567", 16),
    "aws secret": ("aws_secret_access_key = {}", LETTERS + "/+", 40),
    "slack": ("xo" + "xb-1234567890-1234567890123-{}", LETTERS, 24),
    "azure": ("api-key: {}", "0123456789abcdef", 32),
    "named in JSON": ('{{"client_secret": "{}"}}', LETTERS, 40),
    "bearer": ("curl -H 'Authorization: Bearer {}'", LETTERS + "._", 48),
    "web token": ("session ey" + "JhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0.{}", LETTERS + "_-", 43),
    "address": ("postgres://app:{}@db.example.invalid/shop", LETTERS + "%!@", 14),
    "password": ('password = "{}"', LETTERS + "#!", 12),
    "subscript": ('os.environ["MISTRAL_API_KEY"] = "{}"', LETTERS, 32),
    "flag": ("tool --api-key {} run", LETTERS, 32),
    "any characters": ("SECRET_KEY = '{}'", LETTERS + "#(&!", 50),
    "aligned": ("AZURE_OPENAI_KEY    = {}", "0123456789abcdef", 32),
    "name and value": ("- name: DB_PASS\n  value: {}", LETTERS, 16),
    "element": ("<password>{}</password>", LETTERS, 14),
    "scheme": ("Authorization: Token {}", "0123456789abcdef", 40),
    "user": ("curl -s -u admin:{} https://ci.example.invalid", LETTERS, 16),
    "registry": ('{{"auth":"{}"}}', LETTERS, 32),
    "private key": ("-----BEGIN RSA " + "PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", LETTERS + "+/", 640),
}


def plant(kind, seed):
    """Gives a text that holds a secret, and the random part of that secret."""
    template, characters, length = PLANTS[kind]
    secret = "Q7" + "".join(random.Random(f"{kind} {seed}").choices(characters, k=length - 4)) + "7Q"
    if kind == "private key":
        return template.format("\n".join(textwrap.wrap(secret, 64))), secret[:64]
    return template.format(secret), secret
