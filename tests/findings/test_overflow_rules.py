"""Given a run's prompts and counts, expect the rule that decides, the result and the remedy."""

import re
from functools import partial
from itertools import pairwise, zip_longest

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents import TASK, readings
from rotwatch.judge.views import views
from rotwatch.trace.message import Message
from synthetic_runs import dropping, growing, judged, run, size

OLLAMA = {"provider": "ollama", "model": "qwen3:8b"}
GPT = {"provider": "openai", "model": "gpt-4o"}
CLAUDE = {"provider": "anthropic", "model": "claude-sonnet-4-6"}
GEMINI = {"provider": "google_genai", "model": "gemini-2.5-pro"}
SHORT, LONG = growing([25] * 5), growing([25] * 20)
FULL = size(SHORT[-1])
HUGE_LAST = growing([25, 25, 900])
FORGETFUL = [size(SHORT[0]), *(size(prompt[-1:]) for prompt in SHORT[1:])]
PROSE = "The gauge on the northern slope was read every morning and showed little change through spring. "
PROSE_LAST = growing([25] * 4 + [PROSE * 38])
LONG_QUESTION = growing([25] * 5, TASK + PROSE * 6)
OTHER_SCRIPTS = {
    "Chinese": ("北坡的雨量计每天早晨读数一次，整个春天几乎没有变化。", 0.6),
    "Russian": ("Дождемер на северном склоне проверяли каждое утро, и всю весну показания почти не менялись. ", 0.27),
    "Hindi": ("उत्तरी ढलान का वर्षामापी हर सुबह पढ़ा गया और पूरे वसंत में बहुत कम बदला। ", 0.33),
}


def plus(tokens):
    return lambda prompt: size(prompt) + tokens


def less_at_the_end(prompts, tokens, hidden=0):
    return [size(prompt) + hidden - tokens * (prompt is prompts[-1]) for prompt in prompts]


def two_agents(first, second):
    return first[0], first[1] + [(prompt, columns | {"agent": "second"}) for prompt, columns in second[1]]


def chained(prompts, **columns):
    """Each call after the first leaves its history to the server, and the trace holds what it sent and got back."""
    replies = [later[len(prompt)] for prompt, later in pairwise(prompts)]
    ids = [None, *(f"r{n}" for n in range(len(prompts)))]
    links = [{"previous_response_id": previous, "response_id": own} for previous, own in pairwise(ids)]
    at = {n: link | {"reply": reply} for n, (link, reply) in enumerate(zip_longest(links, replies))}
    sent = [prompts[0], *(later[len(prompt) + 1 :] for prompt, later in pairwise(prompts))]
    return partial(run, sent, at=at, inherits_setup=True, **columns)


def compacted(count):
    """The summary is followed by a smaller prompt than any count before it, and only that one is counted by `count`."""
    last = [LONG[0][0], Message("user", TASK + PROSE * 9, is_summary=True), *LONG[-1][-12:]]
    return [*LONG, last], [*map(size, LONG), count(last)]


def question_only(counts, **columns):
    return run([SHORT[0]] * len(counts), counts, **columns)


# Rule -> a run whose last call it decides, and that call's `overflowed`.
RULES = {
    "server_announced_edit": (run(LONG, less_at_the_end(LONG, 3000), at={-1: {"server_cleared": 12}}), False),
    "prompt_not_in_trace": (question_only([40, 400, 800, 1200], window=200_000, **GPT), None),
    "count_above_window": (run(LONG, window=4096), None),
    "reply_shifted_window": (run(SHORT, window=2048, at={-1: {"output_tokens": 900}}, **OLLAMA), True),
    "estimate_is_no_bound": (run(SHORT, less_at_the_end(SHORT, -400), window=FULL + 420), None),
    "larger_prompt_fitted": (run([*LONG, SHORT[-1]]), False),
    "hidden_part_may_have_shrunk": (
        run(SHORT, less_at_the_end(SHORT, 900, 9000), prompt_held="history", provider="openai", model="llama3"),
        None,
    ),
    "count_stalled": (run(LONG, dropping(3000)), True),
    "past_window": (run(growing([], readings("Alder", 2000)), None, window=2048), True),
    "message_halved": (run(growing([400]), dropping(2048, extra=3), window=32_768), True),
    "count_too_low": (run(growing([25, 25, 25, 400]), [31, 310, 590, 870, 1700], window=32_768), True),
    "reply_may_have_shifted": (run(SHORT, at={-1: {"output_tokens": 5000}}, **OLLAMA), None),
    "count_below_bound": (run(SHORT, less_at_the_end(SHORT, 90), window=128_000, **GPT), None),
    "history_not_kept": (chained(SHORT)(FORGETFUL), True),
    "history_not_shown": (chained(SHORT, window=128_000, **GPT)(None), None),
    "count_hovers": (run(SHORT, [900, 1611, 1924, 1900, 1899, 1899], prompt_held="part", **GPT), None),
    "window_may_be_smaller": (run(PROSE_LAST, dropping(2048), model_window=32_768, **OLLAMA), None),
    "fits_window": (run(SHORT, window=8192), False),
    "count_agrees": (run(LONG_QUESTION, window=size(LONG_QUESTION[-1]) + 5), False),
    "room_to_spare": (run(SHORT[:1], plus(9000), prompt_held="history"), False),
    "prompt_partly_held": (run(SHORT, prompt_held="part"), None),
    "no_count": (run(LONG, None, window=4096, **GPT), None),
    "count_fits_a_cut_too": (run(SHORT, window=FULL + 5), None),
    "service_refuses": (run(SHORT, prompt_held="part", **CLAUDE), False),
}


def with_a_cache(prompts, cold_every):
    return [size(now[len(prompts[n - 1]) :] if n % cold_every else now) for n, now in enumerate(prompts)]


def in_blocks(count, block):
    return lambda prompt: -(-count(prompt) // block) * block


def thinking_aloud(turns, lookups):
    """A chat whose replies think in their text."""
    prompts = [SHORT[0]]
    for turn in range(turns):
        for step in range(lookups + 1):
            reply = Message("assistant", f"<think>{PROSE * 25}</think>Step {turn}.{step} is done.")
            asked = Message("tool" if step < lookups else "user", readings(f"Station{turn}.{step}"))
            prompts.append([*prompts[-1], reply, asked])
    at = {n: {"reply": later[-2]} for n, later in enumerate(prompts[1:])}
    return prompts, at


def stripped(prompt):
    question = max(n for n, message in enumerate(prompt) if message.role == "user")
    earlier = [message._replace(text=message.text.rpartition("</think>")[2]) for message in prompt[:question]]
    return size(earlier + prompt[question:])


def in_a_script(sentence, rate):
    """The script arrives after figures, all along, and as the history of a first call."""

    def count(prompt):
        return sum(size([m]) if m.text.isascii() else 5 + round(rate * len(m.text)) for m in prompt)

    texts = [f"{n}. {sentence * round(300 / rate / len(sentence))}" for n in range(7)]
    stories = [growing([25, 25, 25, " ".join(texts)]), growing(texts, sentence), growing(texts, sentence)[-1:]]
    return [run(prompts, count, window=window, **OLLAMA) for prompts in stories for window in (None, 4096, 8192)]


SEARCHED = [size(prompt) + 6000 * (n == 3) for n, prompt in enumerate(SHORT)]
KEPT_ITS_FINDINGS = growing([25, 25, 25, 25, 25, 300])
SMALL_STEPS = growing([3] * 60)
CHAT, AGENT = thinking_aloud(12, 0), thinking_aloud(3, 2)

SCHEMAS = Message("tools", PROSE * 40)
PICTURED = [[LONG[0][0], LONG[0][1]._replace(attachments=1), *prompt[2:]] for prompt in LONG]

HEALTHY = {
    "a second agent below the first one's count": two_agents(run(LONG), run(growing([9], "Is Alder's gauge up?"))),
    "a history that the server keeps": chained(SHORT, window=8192)([*map(size, SHORT)]),
    "a hosted history too short to show": chained(growing([400]), **GPT)([*map(size, growing([400]))]),
    "a compaction": run(*compacted(size), **OLLAMA),
    "a picture that is summarised away": run(
        [*PICTURED, compacted(size)[0][-1]], [*map(plus(1500), LONG), compacted(size)[1][-1]], **GPT
    ),
    "tools that are added and deferred": run(
        [*SHORT[:3], *([SCHEMAS, *prompt] for prompt in SHORT[3:])], [*map(size, SHORT)], **CLAUDE
    ),
    "a reply that stops at the window": run(
        SHORT, window=2048, at={-1: {"output_tokens": 2048 - FULL, "finish_reason": "length"}}, **OLLAMA
    ),
    "a reply past a budget below num_ctx": run(
        SHORT, window=2048, model_window=8192, at={-1: {"output_tokens": 900}}, **OLLAMA
    ),
    "a hosted reply past a budget": run(SHORT, window=4096, at={-1: {"output_tokens": 9000}}, **CLAUDE),
    "rounds summed past the window": run(SHORT, SEARCHED, window=4096, at={3: {"server_tool_uses": 2}}, **CLAUDE),
    "rounds summed without a word": run(SHORT, SEARCHED, **GEMINI),
    "search results that stay in the count": run(
        KEPT_ITS_FINDINGS,
        [size(prompt) + 9000 * (n == 2) + 5000 * (n > 2) for n, prompt in enumerate(KEPT_ITS_FINDINGS)],
        at={2: {"server_tool_uses": 1}},
        **CLAUDE,
    ),
    "clearing announced only once": run(
        LONG, [size(prompt) - 3000 * (n > 15) for n, prompt in enumerate(LONG)], at={16: {"server_cleared": 11}}
    ),
    "a compaction counted before it": run(LONG, at={-1: {"reply": Message("assistant", "", server_summary=PROSE)}}),
    **{f"a cache cold every {n} calls": run(LONG, with_a_cache(LONG, n), window=8192) for n in (2, 3, 7)},
    **{f"blocks of {n}": run(SMALL_STEPS, in_blocks(size, n), window=8192) for n in (64, 256, 1000)},
    "thinking stripped in a chat": run(CHAT[0], stripped, at=CHAT[1], window=4096, **OLLAMA),
    "thinking stripped after lookups": run(AGENT[0], stripped, at=AGENT[1], window=8192, **OLLAMA),
    "thinking that is kept": run(CHAT[0], at=CHAT[1], window=16_384, **OLLAMA),
    "truncation allowed and not needed": run(LONG, truncation="auto", **GPT),
    "a count above the profile": run(LONG, profile_window=2048, **GPT),
    "a profile below the declared window": run(LONG, None, window=32_768, profile_window=2048, **GPT),
    "a large hidden system prompt": run(SHORT, plus(20_000), prompt_held="history", **CLAUDE),
    "a transcript's reminder trimmed": run(
        SHORT, less_at_the_end(SHORT, 900, 20_000), prompt_held="history", model="claude-opus-4-6", provider="anthropic"
    ),
    "one question sampled thrice": question_only([2031, 2031, 2031]),
    **{f"{name} {n}": made for name, text in OTHER_SCRIPTS.items() for n, made in enumerate(in_a_script(*text))},
}
CUT = {
    "a history ignored under a hosted name": chained(SHORT, window=128_000, **CLAUDE)(FORGETFUL),
    "below an earlier count": run(*compacted(dropping(800)), window=128_000, **GPT),
    "in mid-run only": run(LONG, [size(prompt) - 2000 * (n == 12) for n, prompt in enumerate(LONG)], **GPT),
    **{
        f"truncate_prompt_tokens={n}": run(LONG, lambda prompt, n=n: min(n, size(prompt)), window=128_000)
        for n in (200, 400, 3000)
    },
    "a summariser's reply shifts": run(SHORT[-1:], model_window=2048, output_tokens=900, purpose="summary", **OLLAMA),
    "a limit reached after a shift": run(SHORT, window=2048, output_tokens=900, finish_reason="length", **OLLAMA),
    "half the window and three": run(HUGE_LAST, dropping(4096, extra=3), window=4096, **OLLAMA),
    "num_ctx lowered": run(LONG, dropping(2048), model_window=32_768, **OLLAMA),
    "num_ctx lowered and passed": run(LONG, dropping(2048), model_window=4096, **OLLAMA),
    "num_ctx not given": run(LONG, dropping(4096), window=32_768, **OLLAMA),
    "num_ctx too small": run(LONG, dropping(4096), model_window=4096, **OLLAMA),
    "truncation": run(LONG, dropping(3000), truncation="auto", window=128_000, **GPT),
    "truncation on the server's history": chained(LONG, truncation="auto", prompt_held="part", **GPT)(
        [*map(dropping(3000), LONG)]
    ),
    "the middle cut by a router": run(LONG, dropping(4096, at=6), window=4096, provider="openrouter", model="gpt-4"),
    "the middle cut behind an OpenAI client": run(LONG, dropping(4096, at=2), window=4096, **GPT),
    "a local Claude": run(LONG, dropping(4096), window=4096, **CLAUDE),
    "a local Claude with hidden schemas": run(LONG, dropping(3000), prompt_held="history", **CLAUDE),
    "blocks": run(SMALL_STEPS, in_blocks(dropping(2048), 256)),
    "Chinese": run(growing([OTHER_SCRIPTS["Chinese"][0] * n for n in range(9, 29)]), dropping(2048), **OLLAMA),
    "a chat that thinks": run(CHAT[0], dropping(2000, measure=stripped), at=CHAT[1], **OLLAMA),
}
NOT_PASSED = {
    "a batch that just fills the window": run(growing([[12] * 60]), dropping(6000), window=6000),
    "the question cut under a hosted name": run(SHORT, dropping(FULL - 5), window=FULL - 5, cached_tokens=9, **GPT),
    "a third cut after a compaction": run(*compacted(dropping(1500)), window=128_000, **GPT),
    "one prompt truncated to a few tokens": run(SHORT[-1:], [200], window=128_000, **GPT),
    "halved at a window that nobody declared": run(growing([600]), dropping(6000), **OLLAMA),
    "a history too short to show": chained(growing([400]), window=128_000)([*map(size, growing([400]))]),
    "num_ctx lowered to 40,960": run(growing([250] * 16 + [330]), dropping(40_960), model_window=131_072, **OLLAMA),
    "one Russian result halved": run(growing([25, OTHER_SCRIPTS["Russian"][0] * 300]), dropping(4096), **OLLAMA),
    "a batch cut under a hosted name": run(growing([[12] * 40]), dropping(5500), window=5500, **GPT),
    "a local reply past the window": run(SHORT, window=2048, output_tokens=900, provider="openai", model="llama3"),
    "only the newest result in each span": run([[prompt[-1]] for prompt in LONG], [*map(size, LONG)], **GPT),
}


@pytest.fixture(scope="module")
def db():
    runs = {rule: made for rule, (made, _) in RULES.items()} | HEALTHY | CUT | NOT_PASSED
    with judged(runs, "calls", "findings", "checks", "run_metrics") as database:
        yield database


def calls_of(db, name):
    return db.execute("select overflow_rule, overflowed from calls where run_id = ? order by call", [name]).fetchall()


@pytest.mark.parametrize("rule", RULES)
def test_rule(db, rule):
    assert calls_of(db, rule)[-1] == (rule, RULES[rule][1])


def test_every_rule_has_a_test_and_says_what_it_means():
    sql = views()["stg_delivery"].sql
    rules = {*re.findall(r"\(\s*'(\w+)', '(?:whole|cut|unknown)',", sql), *re.findall(r"'(\w+)', first_rule\[1\]", sql)}
    explained = set(re.findall(r"-- .*\.\n\s*\(\s*'(\w+)', '(?:whole|cut|unknown)',", sql))
    # This one overrides the others, as the comment above them all says.
    assert rules == set(RULES) == explained | {"service_refuses"}


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_run_passes(db, name):
    assert {overflowed for _, overflowed in calls_of(db, name)} == {False}, calls_of(db, name)


@pytest.mark.parametrize("name", CUT)
def test_a_cut_run_fails(db, name):
    assert True in {overflowed for _, overflowed in calls_of(db, name)}, calls_of(db, name)


@pytest.mark.parametrize("name", NOT_PASSED)
def test_a_doubtful_last_call_does_not_pass(db, name):
    assert calls_of(db, name)[-1][1] is not False, calls_of(db, name)


@pytest.mark.parametrize(
    ("name", "says", "never"),
    [
        ("num_ctx lowered", "trained", "32768"),
        ("num_ctx lowered and passed", "trained", "Raise num_ctx"),
        ("num_ctx not given", "set num_ctx to 32768", "trained"),
        ("num_ctx too small", "Raise num_ctx", "trained"),
        ("a summariser's reply shifts", "num_predict", "SummarizationMiddleware"),
        ("truncation", 'truncation="auto"', "num_ctx"),
        ("the middle cut by a router", "compression", "num_ctx"),
        ("the middle cut behind an OpenAI client", "prompt", "num_ctx"),
        ("a local Claude", "prompt", "num_ctx"),
        ("history_not_kept", "ignores previous_response_id", "window"),
        ("truncate_prompt_tokens=3000", "truncate_prompt_tokens", "num_ctx"),
    ],
)
def test_the_remedy_suits_the_provider(db, name, says, never):
    query = "select remedy from findings where run_id = ? and kind = 'overflow'"
    remedy = db.execute(query + " order by call desc", [name]).fetchall()[0][0]
    assert says in remedy
    assert never not in remedy


def test_an_ignored_history_fails_from_the_first_call_that_left_it_to_the_server(db):
    assert calls_of(db, "history_not_kept")[1:] == [("history_not_kept", True)] * 5


def test_a_runs_metrics_agree_with_its_check(db):
    query = "select distinct result, overflowed from checks join run_metrics using (run_id) where kind = 'overflow'"
    assert set(db.execute(query).fetchall()) - {("not_applicable", None)} == {
        ("failed", True),
        ("passed", False),
        ("unknown", None),
    }


NAMES = ["llama3.2", "gpt-3.5-turbo", "claude-sonnet-4-6", "models/gemini-2.5-pro"]
STORIES = st.fixed_dictionaries(
    {
        "results": st.lists(st.integers(1, 300) | st.lists(st.integers(1, 20), min_size=1, max_size=20), max_size=10),
        "count": st.sampled_from([size, None, plus(5000), dropping(2048), dropping(3000), dropping(4096, at=3)]),
        "window": st.sampled_from([None, 2048, 4096, 200_000]),
        "provider": st.sampled_from([None, "ollama", "openai", "anthropic", "openrouter"]),
        "prompt_held": st.sampled_from(["whole", "history", "unconfirmed", "part"]),
        "output_tokens": st.sampled_from([10, 3000]),
    }
)


@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(st.lists(STORIES, min_size=25, max_size=25))
def test_a_name_never_flips_a_result(stories):
    runs = {}
    for n, story in enumerate(stories):
        prompts = growing(story.pop("results"), TASK)
        # A client looks its profile up by the name.
        profiles = dict(zip(NAMES, [None, 2048, 200_000, 1_000_000], strict=True))
        runs |= {f"{n} {name}": run(prompts, model=name, profile_window=profiles[name], **story) for name in NAMES}
    with judged(runs, "calls") as database:
        query = "select split_part(run_id, ' ', 1), call from calls group by all having count(distinct overflowed) > 1"
        assert database.sql(query).fetchall() == []
