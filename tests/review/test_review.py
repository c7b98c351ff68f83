"""`rotwatch review`, from a recorded run to the verdicts in the views."""

import shutil

import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.tools import tool

import rotwatch
from agents import ScriptedModel, ask, asking, plain_agent, request
from review.stand_in import honest
from rotwatch.cli import main
from rotwatch.judge import jobs
from rotwatch.judge.opinions import Opinion, opinion_writer, read_opinions
from rotwatch.trace.opening import store_at

RULE = "Leave brand names in English."
PARAPHRASE = "Trademarks must stay untranslated, names included."
LOAD = "The porters found that Halden could carry 41 kg of clay."
PROSE = f"The user wants the catalogue entry of the Halden kiln. It came by sea. {LOAD} {PARAPHRASE}"
PLAIN = f"The user wants the catalogue entry of the Halden kiln.\n- Halden weight: 52 kg\n- {RULE}"
VERDICTS = """select task, verdict, reader, stated from (
    from fact_verdicts union all by name from instruction_verdicts) join runs using (run_id) order by all"""


@tool
def specification(product: str) -> str:
    """What is known of a product."""
    return "Halden weight: 52 kg" if product == "Halden" else "Nothing."


def record(store, batch, task, summary):
    script = [asking(request("specification", product=name)) for name in ("Halden", "Moss", "Askim")]
    model = ScriptedModel(script=[*script, "Done."], summary=summary)
    summariser = SummarizationMiddleware(model, trigger=("messages", 7), keep=("messages", 2))
    with rotwatch.record(store, batch=batch, task=task, window=100_000) as run:
        run.need("Halden", 52, qualifiers=["weight"], unit="kg")
        run.instruction(RULE)
        agent = plain_agent(model, summariser, tools=[specification])
        ask(agent, f"Write the catalogue entry of the Halden kiln. {RULE}")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("review") / "traces"
    for task, summary in {"plain": PLAIN, "prose": PROSE, "same prose": PROSE}.items():
        record(path, "monday", task, summary)
    assert [row[:3] for row in verdicts(path)] == [
        *[("plain", "kept", "rules")] * 2,
        *[("prose", "unknown", "rules")] * 2,
        *[("same prose", "unknown", "rules")] * 2,
    ]
    return path


def read(asked):
    return {"RULE": "Match" * (PARAPHRASE in asked.text), "FACT": "Conflict" * (LOAD in asked.text)}.get(asked.form)


@pytest.fixture
def store(recorded, tmp_path, server):
    server.read = honest(read)
    return shutil.copytree(recorded, tmp_path / "traces")


def verdicts(store):
    with rotwatch.connect(store) as db:
        return db.sql(VERDICTS).fetchall()


def review(store, *options, reader="openai:m"):
    return main(["review", "--reader", reader, "--store", str(store), *options])


def reviewed(task):
    return [(task, "kept", "openai:m", PARAPHRASE), (task, "wrong", "openai:m", LOAD)]


def test_opinions_are_asked_for_once_and_outlive_the_judgements(store, server, monkeypatch, capsys):
    judged, judge = [], jobs.judge
    monkeypatch.setattr(jobs, "judge", lambda *inputs: judged.extend(inputs[2]) or judge(*inputs))
    assert review(store) == 0
    out, err = capsys.readouterr()
    assert "questions to ask" in err and "settled, 0 unknown" in out
    assert verdicts(store)[2:] == [*reviewed("prose"), *reviewed("same prose")]
    with rotwatch.connect(store) as db:
        [(start, end)] = db.sql(
            "select distinct span_start, span_end from fact_verdicts where reader != 'rules'"
        ).fetchall()
        [(summary,)] = db.sql("select distinct summary from compactions where summary like '%porters%'").fetchall()
    assert summary[start:end] == LOAD
    judged.clear()
    assert main(["pack", "--store", str(store)]) == 0
    assert len(verdicts(store)) == 6
    assert judged == ["details"]

    server.requests.clear()
    shutil.rmtree(store / "derived")
    record(store, "tuesday", "tuesday's", PROSE)
    assert review(store, "--batch", "tuesday") == 0
    assert "Nothing is left" in capsys.readouterr().out
    assert verdicts(store)[4:] == [*reviewed("same prose"), *reviewed("tuesday's")]
    assert server.requests == []

    file = max(store.glob("opinions/*"))
    file.write_bytes(file.read_bytes().replace(b"kept", b"\xffept"))
    assert main(["sql", "select count(*) from fact_verdicts where reader != 'rules'", "--store", str(store)]) == 0
    out, err = capsys.readouterr()
    assert out.split()[-1] == "0"
    assert f"opinions are left out, since {file} can't be read" in err


def test_a_review_that_is_stopped_or_refused_goes_on_where_it_was(store, server, capsys):
    def failing_on_facts(status):
        return honest(lambda asked: status if asked.form == "FACT" else read(asked))

    server.read = failing_on_facts(401)
    assert review(store) == 2
    assert "The same command resumes" in capsys.readouterr().err
    with max(store.glob("opinions/*")).open("a") as killed:
        killed.write('{"question": "0f')
    server.read = failing_on_facts(400)
    assert review(store) == 1
    assert "refused 1 question" in capsys.readouterr().out
    server.read = honest(read)
    assert review(store) == 0
    assert "1 question to ask" in capsys.readouterr().err
    assert verdicts(store)[2:4] == reviewed("prose")


def test_a_removed_batch_takes_its_dashboard_and_the_opinions_that_no_other_needs(store):
    record(store, "tuesday", "prose", PROSE)
    record(store, "wednesday", "other prose", PROSE.replace("sea", "rail"))
    page = store_at(store).dashboard_of("wednesday")
    assert review(store) == main(["report", "--batch", "wednesday", "--store", str(store), "--out", str(page)]) == 0
    opinions = len(read_opinions(store_at(store)).asked)
    assert page.exists()
    for batch in ("monday", "wednesday"):
        assert main(["remove", "--batch", batch, "--yes", "--store", str(store)]) == 0
    assert len(read_opinions(store_at(store)).asked) < opinions and not page.exists()
    assert verdicts(store) == reviewed("prose")


def test_a_replay_reviews_before_it_scores(store, capsys):
    assert main(["replay", "--model", "reference", "--reader", "openai:m", "--store", str(store)]) == 0
    assert capsys.readouterr().out.startswith("Reviewed by openai:m")
    assert {opinion.stated for opinion in read_opinions(store_at(store)).deciding.values()} >= {PARAPHRASE, LOAD}


def test_a_run_checks_its_reader_first(tmp_path, server):
    command = ["run", "quickstart", "--arms", "plain", "--limit", "1", "--store", str(tmp_path / "traces"), "--reader"]
    assert main([*command, "nobody"]) == 2
    assert not (tmp_path / "traces").exists()
    assert main([*command, "openai:m"]) == 0
    assert server.requests == []


def test_the_latest_opinion_that_decides_stands(tmp_path):
    store = store_at(tmp_path)
    for reader, verdict in [("first", "kept"), ("second", "dropped"), ("third", "unknown")]:
        opinion_writer(store)(Opinion("q", reader, verdict, None))
    assert read_opinions(store).table().to_pylist() == [Opinion("q", "second", "dropped", None)._asdict()]


@pytest.mark.parametrize(
    "content",
    [
        b"\0" * 50,
        b"[]\n",
        b"[" * 100_000 + b"\n",
        b'{"question": "q", "reader": "r", "verdict": "fine", "stated": null}\n',
        b'{"question": "q", "reader": "r", "verdict": "kept", "stated": 3}\n',
        b'{"question": "q", "reader": "r", "verdict": "kept", "stated": "\\ud800"}\n',
    ],
    ids=["zeros", "a list", "nesting", "no verdict", "a number", "half a character"],
)
def test_a_damaged_file_is_named_and_the_others_are_read(tmp_path, content):
    opinion_writer(store_at(tmp_path))(Opinion("sound", "r", "kept", "so"))
    (tmp_path / "opinions" / "0.jsonl").write_bytes(content)
    opinions = read_opinions(store_at(tmp_path))
    assert [problem.file for problem in opinions.problems] == [str(tmp_path / "opinions" / "0.jsonl")]
    assert list(opinions.deciding) == ["sound"]
