import pytest

from experiment.support import OWN, SMALL, bundled, written
from rotwatch import RotwatchError
from rotwatch.lab.experiment import spec
from rotwatch.lab.experiment.prompts import SUMMARY_ADDITIONS, summary_prompt
from rotwatch.resources import resource


def test_the_json_schema_is_current():
    stored = (resource("schemas") / "experiment.schema.json").read_text(encoding="utf-8")
    assert stored == spec.json_schema(), "run: python -m rotwatch.lab.experiment.spec > schemas/experiment.schema.json"


@pytest.mark.parametrize(("name", "arms", "tasks"), [("big-results", 7, 24), ("small-results", 8, 18)])
def test_the_study_has_its_arms_and_questions(name, arms, tasks):
    setup = bundled(name)
    assert (len(setup.arms), len(setup.tasks)) == (arms, tasks)
    assert len({task.question for task in setup.tasks.values()}) == tasks


def test_the_bundled_summary_prompts_differ():
    assert len({summary_prompt(name).format(messages="") for name in SUMMARY_ADDITIONS}) == 3


def test_a_summary_prompt_is_read_from_beside_the_file_and_its_text_is_hashed(tmp_path):
    def job(prompt):
        (tmp_path / "brief.txt").write_text(prompt)
        setup = written(tmp_path, SMALL + "[arms.a]\ntrigger = 0.5\nsummary_prompt = 'brief.txt'")
        return setup.jobs("b", setup.slots)[0]

    first, second = job("Be brief.\n{messages}\n"), job("Be exact.\n{messages}\n")
    assert first.arm.summary_prompt == "Be brief.\n{messages}"
    assert first.config_hash != second.config_hash
    with pytest.raises(RotwatchError, match=r"arms.a.summary_prompt: .*brief.txt: the prompt has no \{messages\}"):
        job("Be brief.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("windw = 1\n" + SMALL + "[arms.a]", "unknown key 'windw'. Did you mean 'window'"),
        (SMALL + "[arms.a]\ntriger = 0.5", "'arms.a.triger'. Did you mean 'trigger'"),
        (SMALL + "[arms.a]\ntrigger = 85", "arms.a.trigger"),
        (SMALL + "[arms.a]\nagent = 'plane'", "Did you mean 'plain'"),
        (SMALL + "[arms.a]\ntrigger = 0.5\nsummary_prompt = 'keep_number'", "Did you mean 'keep-numbers'"),
        (SMALL + "[arms.a]\ntrigger = 0.5\nsummary_prompt = '{messages} {x}'", "only slot"),
        (SMALL + f"[arms.a]\ntrigger = 0.5\nsummary_prompt = '{'Sum up. ' * 99}'", "must hold {messages}"),
        (SMALL + "[arms.a]\ntrim_tokens = 9", "'trim_tokens' does nothing without summaries"),
        (SMALL + "[arms.a]\nagent = 'plain'\nmemory = 'x'", "'memory' does nothing for the agent 'plain'"),
        (SMALL + "[arms.a]\nagent = 'plain'\nsummarizer_window = 4096", "does nothing without summaries"),
        (SMALL.replace("series", "conversation").replace("[2]", "[21]") + "[arms.a]", "levels from 2 to 20"),
        (SMALL + "[arms.plain]\n[policy.arms.plian]", "no such arm. Did you mean 'plain'"),
        (SMALL + "[arms.a]\n[model_options]\napi_key = 'x'", "would be written into the store"),
        (SMALL + "[arms.a]\n[model_options]\naws_session_token = 'x'", "'aws_session_token' would be written"),
        (SMALL + "[arms.a]\n[model_options]\nbase_url = 'http://me:x@127.0.0.1:1'", "password in an address"),
        (SMALL + "[arms.a]\nagent = 'nowhere:make'", "could not load nowhere:make"),
        (SMALL + f"[arms.a]\nagent = '{OWN}:takes_nothing'", r"function\(model, tools\)"),
        (SMALL.replace("series", "seires") + "[arms.a]", "Did you mean 'series'"),
        (SMALL.replace("[2]", "[2, 2]") + "[arms.a]", "2 tasks have the id"),
        ("[[tasks]]\nkind = 'file'\n[arms.a]", "needs 'path'"),
        ("model = 'nobody:x'\n" + SMALL + "[arms.a]", "could not open the model nobody:x"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_refused_before_anything_runs(tmp_path, text, message):
    with pytest.raises(RotwatchError, match=message):
        written(tmp_path, text)


def test_a_misspelt_experiment_or_arm_gets_the_nearest():
    with pytest.raises(RotwatchError, match="Did you mean 'quickstart'"):
        spec.find("quikstart")
    with pytest.raises(RotwatchError, match="Did you mean 'offload'"):
        bundled("quickstart", arms=["ofload"])
