"""Prices of calls and compactions, against sums worked out from the providers' published rates."""

import json
import os
import random
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from langchain_core.messages import AIMessage

import rotwatch
from report.made_runs import QUESTION, commit
from rotwatch.cli import main
from rotwatch.resources import resource
from rotwatch.sources.adapters.langchain.messages import reply_columns
from rotwatch.sources.adapters.payloads import read_usage
from rotwatch.sources.adapters.wire import converse
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Handed, Reply, Scope, ToolRun
from rotwatch.trace.message import Message, to_json

DAY = datetime(2026, 3, 1, tzinfo=UTC)
# Dollars for a million tokens: input 1, cache read 0.1, cache write 1.25 or for an hour 2, output 5.
HAIKU = {"provider": "anthropic", "model": "claude-haiku-4-5"}
SUMMARY = f"The user asks: {QUESTION} Alderney and Braemar have been looked up."


def counts(prompt, read=0, written=0, output=100, **more):
    return {
        "input_tokens": prompt,
        "cached_tokens": read,
        "cache_write_tokens": written,
        "output_tokens": output,
    } | more


def lone_calls(arm, calls):
    run = RunBuilder(
        {"batch": "night", "arm": arm, "task": "t", "started_at": DAY, "status": "finished", "correct": True}
    )
    for number, columns in enumerate(calls):
        prompt = [run.message(Message("user", f"Question {number}?"))]
        run.call(
            Call(run.scope(Scope("thread")), prompt, {"started_at": DAY} | columns), Reply(Message("assistant", "Yes."))
        )
    return run.tables()


def compacted_run(arm, has_summariser, model=HAIKU):
    """Looks up two stations, is summarised, and looks the first up again."""
    run = RunBuilder(
        {"batch": "night", "arm": arm, "task": "t", "started_at": DAY, "status": "finished", "correct": True}
    )
    scope, prompt = run.scope(Scope("thread")), [run.message(Message("user", QUESTION))]
    run.hand(Handed(scope, list(prompt)))

    def look_up(station, usage):
        request = {"id": f"call_{len(run.rows['calls'])}", "name": "get_rain", "args": {"station": station}}
        reply = Message("assistant", "", tool_calls=to_json([request]))
        run.call(Call(scope, list(prompt), model | usage), Reply(reply))
        result = run.message(Message("tool", f"{station}: 812.4 mm".ljust(384, "."), tool_call_id=request["id"]))
        run.tool_run(ToolRun(scope, "get_rain", request["args"], request["id"], {"message": result}))
        prompt.extend([run.message(reply), result])

    look_up("Alderney", counts(10_000, written=10_000))
    look_up("Braemar", counts(20_000, read=10_000, written=10_000))
    if has_summariser:
        history = "\n".join(run.rows["messages"][(number,)]["text"] for number in prompt)
        asked = [run.message(Message("user", f"Summarise this:\n{history}"))]
        run.call(
            Call(scope, asked, model | counts(21_000, output=400), purpose="summary"),
            Reply(Message("assistant", SUMMARY)),
        )
    prompt[:] = [run.message(Message("user", SUMMARY, message_id="summary", is_summary=True))]
    look_up("Alderney", counts(6_000, read=2_000, written=4_000))
    run.call(
        Call(scope, prompt, model | counts(7_000, read=6_000, written=1_000)), Reply(Message("assistant", "Braemar."))
    )
    return run.tables()


def costs(store, view="calls", order="call"):
    with rotwatch.connect(store) as db:
        return [cost for (cost,) in db.sql(f"select cost from {view} order by {order}").fetchall()]


@pytest.mark.parametrize(
    "columns",
    [
        read_usage(
            {"input_tokens": 10, "cache_read_input_tokens": 700, "cache_creation_input_tokens": 290}
            | {"cache_creation": {"ephemeral_1h_input_tokens": 90}}
        ),
        reply_columns(
            AIMessage(
                "",
                usage_metadata={"input_tokens": 1000, "output_tokens": 1, "total_tokens": 1001}
                | {
                    "input_token_details": {"cache_read": 700, "cache_creation": 0}
                    | {"ephemeral_5m_input_tokens": 200, "ephemeral_1h_input_tokens": 90}
                },
            ),
            {},
        ),
        read_usage({"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 700, "cache_write_tokens": 290}}),
        read_usage({"input_tokens": 1000, "input_token_details": {"flex_cache_read": 700, "flex_cache_creation": 290}}),
        read_usage({"input_tokens": 1000, "cached_input_tokens": 700, "cache_write_input_tokens": 290}),
        read_usage(
            {"prompt_tokens": 1000, "cache_read_input_tokens": 700, "cache_creation_input_tokens": 290}
            | {"prompt_tokens_details": {"cached_tokens": 700}}
        ),
        converse.reply(
            {"output": {"message": {"content": [{"text": "Yes."}]}}}
            | {"usage": {"inputTokens": 10, "cacheReadInputTokens": 700, "cacheWriteInputTokens": 290}}
        ).columns,
    ],
    ids=["anthropic", "langchain", "openai", "a service tier", "codex", "litellm", "bedrock"],
)
def test_cache_reads_and_writes_are_kept_apart(columns):
    assert [columns[name] for name in ("input_tokens", "cached_tokens", "cache_write_tokens")] == [1000, 700, 290]


def test_each_part_of_a_prompt_has_its_own_rate(tmp_path):
    commit(
        tmp_path, [lone_calls("a", [HAIKU | counts(1_000_000, 700_000, 290_000, 1000, cache_write_1h_tokens=90_000)])]
    )
    assert costs(tmp_path) == pytest.approx([0.01 + 0.07 + 0.25 + 0.18 + 0.005])


def test_calls_cost_what_the_library_says_at_any_size_and_time(tmp_path):
    rng, calls, expected = random.Random(0), [], []
    models = [
        "anthropic claude-sonnet-4-5",
        "openai gpt-4.1",
        "google gemini-2.5-pro",
        "deepseek deepseek-chat",
        "openai o3",
    ]
    for _ in range(150):
        provider, model = rng.choice(models).split()
        prompt, when = (
            rng.choice([200_000, 200_001, rng.randrange(1, 900_000)]),
            DAY.replace(2025, rng.randint(1, 12), 5, rng.randrange(24)),
        )
        read = rng.randint(0, prompt)
        written = rng.randint(0, prompt - read) * (provider == "anthropic")
        calls.append({"provider": provider, "model": model, "started_at": when} | counts(prompt, read, written))
        usage = Usage(input_tokens=prompt, cache_read_tokens=read, cache_write_tokens=written, output_tokens=100)
        expected.append(float(calc_price(usage, model, provider_id=provider, genai_request_timestamp=when).total_price))
    commit(tmp_path, [lone_calls("a", calls)])
    assert costs(tmp_path) == pytest.approx(expected)


@pytest.mark.parametrize(
    "unknown",
    [
        {"provider": "ollama", "model": "mistral-small"} | counts(1000),
        {"provider": "own-gateway", "model": "gpt-4.1"} | counts(1000),
        {"provider": "openai", "model": "gpt-oss-20b"} | counts(1000),
        {"model": "deepseek-r1:8b"} | counts(1000),
        HAIKU | {"model": "claude-unheard-of"} | counts(1000),
        HAIKU,
        HAIKU | {"input_tokens": 1000},
        HAIKU | counts(1000, read=900, written=None),
    ],
    ids=[
        "local",
        "provider",
        "open model",
        "no provider",
        "model",
        "no count",
        "no count of the reply",
        "reads and writes summed",
    ],
)
def test_an_unknown_cost_is_null_and_so_is_each_sum_of_it(unknown, tmp_path):
    commit(tmp_path, [lone_calls("a", [HAIKU | counts(1000), unknown]), lone_calls("b", [HAIKU | counts(1000)] * 2)])
    assert costs(tmp_path, "run_metrics", "arm") == costs(tmp_path, "arm_scores", "arm") == [None, pytest.approx(0.003)]


def test_a_name_is_priced_with_a_prefix_too(tmp_path):
    names = [{"model": "anthropic/claude-haiku-4-5"}, HAIKU | {"model": "anthropic/claude-haiku-4-5"}]
    names += [{"provider": "google_genai", "model": model} for model in ("models/gemini-2.5-pro", "gemini-2.5-pro")]
    commit(tmp_path, [lone_calls("a", [name | counts(1000) for name in names])])
    assert costs(tmp_path) == pytest.approx([0.0015, 0.0015, 0.00225, 0.00225])


def test_a_run_with_no_answer_leaves_its_arm_priced(tmp_path):
    refused = RunBuilder({"batch": "night", "arm": "a", "task": "u", "started_at": DAY, "status": "failed"})
    commit(tmp_path, [lone_calls("a", [HAIKU | counts(1000)]), refused.tables()])
    assert costs(tmp_path, "arm_scores", "arm") == [pytest.approx(0.0015)]


def test_own_prices_come_first_and_apply_to_runs_that_were_judged(tmp_path):
    store, prices = tmp_path / "store", tmp_path / "prices.toml"
    commit(
        store, [lone_calls("a", [HAIKU | counts(1000), {"provider": "ollama", "model": "Qwen:4b"} | counts(1000, 500)])]
    )
    assert costs(store) == [pytest.approx(0.0015), None]

    def query(text):
        prices.write_text(text)
        command = [sys.executable, "-c", "import sys, rotwatch.cli; sys.exit(rotwatch.cli.main())"]
        command += ["sql", "--store", str(store), "--format", "json", "select cost from calls order by call"]
        return subprocess.run(
            command, env=os.environ | {"ROTWATCH_PRICES": str(prices)}, capture_output=True, text=True
        )

    done = query('[models]\nclaude-haiku-4-5 = {input = 2, output = 0}\n"qwen:4B" = {input = 4, output = 10}\n')
    assert [row["cost"] for row in json.loads(done.stdout)] == pytest.approx([0.002, 0.005])
    done = query("[models.a]\ninput = 1\nouput = 2\n")
    assert done.returncode == 2 and "prices.toml" in done.stderr and "Did you mean 'output'?" in done.stderr


@pytest.fixture(scope="module")
def compacted(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    local = {"provider": "ollama", "model": "qwen"}
    commit(store, [compacted_run("traced", True), compacted_run("hidden", False), compacted_run("local", True, local)])
    return store


def test_a_compaction_costs_its_summariser_its_cache_and_its_repeated_lookups(compacted):
    query = """select summarizer_cost, cache_cost, lookup_cost, compactions.cost, is_estimate
        from compaction_costs join compactions using (run_id, compaction) join runs using (run_id) order by arm"""
    hidden, local, traced = rotwatch.connect(compacted).sql(query).fetchall()
    cache, lookup = 4000 * (1.25 - 0.1) / 1e6, (2000 * 0.1 + 4000 * 1.25 + 100 * 5) / 1e6
    assert traced[:2] == pytest.approx((0.023, cache)) and lookup < traced[2] < lookup + 0.0002
    assert traced[3] == pytest.approx(sum(traced[:3])) and not traced[4]
    assert hidden[0] == pytest.approx(20_100 * 0.1 / 1e6 + len(SUMMARY) / 4 * 5 / 1e6, rel=0.02) and hidden[4]
    assert local == (None, None, None, None, False)


def test_the_examples_and_compare_give_the_cost(compacted, capsys):
    db = rotwatch.connect(compacted)
    spent, missed = (
        db.sql((resource("sql") / f"examples/{name}.sql").read_text()).pl()
        for name in ("cost_of_compaction", "cache_misses")
    )
    assert spent.select("arm", "unpriced", "estimated").rows() == [("traced", 0, 0), ("hidden", 0, 1), ("local", 1, 0)]
    assert missed.select("missed_tokens", "after_compaction").rows() == [(4000, True)] * 3
    assert main(["compare", "traced", "local", "--store", str(compacted)]) == 0
    assert "traced 64,800 tokens, $0.058; local 64,800 tokens, price unknown." in capsys.readouterr().out
