import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, get_buffer_string

from rotwatch.lab.models.reference.model import ReferenceModel
from rotwatch.lab.models.tokens import PromptCounter, count_pieces

QUESTION = "Which of these countries had the highest co2 in 2010, and what was it?\nCountries: Sudan; South Sudan"


def get_series(country: str, metric: str) -> str:
    """Stands in for the tool's schema. The model never runs it."""
    raise AssertionError


def looked_up(country, result):
    call = {"name": "get_series", "args": {"country": country, "metric": "co2"}, "id": country}
    return [AIMessage("", tool_calls=[call]), ToolMessage(result, tool_call_id=country)]


HISTORY = [
    SystemMessage("Answer."),
    HumanMessage(QUESTION),
    *looked_up("Sudan", "Sudan co2 2009: 99.00\nSudan co2 2010: 1.50"),
    *looked_up("South Sudan", "South Sudan co2 2010: 7.25"),
]
SIZE = PromptCounter()(HISTORY, tools=[get_series])


def ask(messages, window=10_000):
    return ReferenceModel(window=window).bind_tools([get_series]).invoke(messages)


def test_a_digit_is_a_token():
    assert count_pieces("2010") == 4
    assert count_pieces("the quick fox") == 3


def test_it_looks_up_only_what_it_cannot_see():
    assert [call["args"]["country"] for call in ask(HISTORY[:4]).tool_calls] == ["South Sudan"]


def test_it_answers_from_its_prompt_and_reports_what_it_read():
    reply = ask(HISTORY, window=SIZE)
    assert reply.text == "ANSWER: South Sudan, 7.25"
    assert reply.usage_metadata["input_tokens"] == SIZE


def test_one_token_too_many_silently_costs_it_the_question():
    reply = ask(HISTORY, window=SIZE - 1)
    assert "What would you like me to do?" in reply.text
    assert reply.usage_metadata["input_tokens"] == SIZE - PromptCounter()([HISTORY[1]])


def test_one_overlong_message_is_cut_to_half_the_window():
    reply = ask([HumanMessage(QUESTION + "\n1" * 1000)], window=500)
    assert reply.usage_metadata["input_tokens"] == 252
    assert not reply.tool_calls


def test_it_gives_up_on_a_lookup_that_never_helps():
    useless = looked_up("Sudan", "[cleared]")
    assert ask([*HISTORY[:2], *useless, *HISTORY[4:]]).tool_calls
    assert ask([*HISTORY[:2], *useless, *useless, *HISTORY[4:]]).text == "ANSWER: South Sudan, 7.25"


def test_it_can_carry_on_from_its_own_summary():
    summary = ReferenceModel(window=10_000).invoke(get_buffer_string(HISTORY[1:], format="xml")).text
    assert "99.00" not in summary
    assert ask([HumanMessage(summary)]).text == "ANSWER: South Sudan, 7.25"


@pytest.mark.parametrize(("fault", "treatment"), [("drop", "dropped"), ("misstate", "wrong")])
def test_injected_faults_are_logged(fault, treatment):
    model = ReferenceModel(window=10_000, **{fault: 1})
    summary = model.invoke(get_buffer_string(HISTORY[1:], format="xml")).text
    assert "7.25" not in summary
    assert ("Sudan co2 2010" in summary) == (fault == "misstate")
    assert list(model.treatments[0].values()) == [treatment, treatment]
